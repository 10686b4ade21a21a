"""Array types shared by all layers."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
Labels = NDArray[np.int32]
Reals = NDArray[np.float64]
Indices = NDArray[np.intp]
#: (n, 2) points in (row, column) order, with pixel centres at integers.
Points = NDArray[np.float64]
Spacing = tuple[float, ...]
Output = Literal["mask", "labels", "probability"]
#: Called with the share of the work that is done, from 0 to 1. Returning True cancels.
Callback = Callable[[float], bool | None]
