import numpy as np
from numpy.typing import NDArray

from contourfit._typing import Floats, Labels

SLACK: int

def climb(
    height: Floats, offsets: NDArray[np.intp], inverse_lengths: Floats, n_threads: int
) -> tuple[Labels, Floats, Labels, Floats]: ...
