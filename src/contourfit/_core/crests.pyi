import numpy as np
from numpy.typing import NDArray

from contourfit._typing import Floats, Points, Reals

def find(
    strength: Floats,
    valid: NDArray[np.uint8] | None,
    threshold: float,
    is_signed: bool,
    most_noise: float,
    n_threads: int,
) -> tuple[Points, Reals]: ...
