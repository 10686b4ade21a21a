from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from contourfit._typing import Floats

def measure(
    planes: Floats, valid: NDArray[np.uint8] | None, grid: Sequence[NDArray[np.intp]], ndim: int
) -> tuple[Floats, float, float, float]: ...
def extremes(values: Floats) -> tuple[float, float]: ...
