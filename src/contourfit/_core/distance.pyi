import numpy as np
from numpy.typing import NDArray

from contourfit._typing import Floats, Spacing

def to_nearest_zero(
    mask: NDArray[np.uint8], shape: tuple[int, ...], spacing: Spacing, n_threads: int
) -> Floats: ...
