from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from contourfit._typing import Floats, Indices, Labels, Points

_Pixel = TypeVar("_Pixel", np.bool_, np.int32)

def fill(
    shape: tuple[int, ...],
    dtype: type[_Pixel],
    points: Points,
    bounds: Indices,
    owners: Labels,
    ranks: Labels,
) -> NDArray[_Pixel]: ...
def lower_to_distance(distance: Floats, points: Points, bounds: Indices) -> None: ...
