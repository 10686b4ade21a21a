import numpy as np
from numpy.typing import NDArray

from contourfit._typing import Floats, Indices, Labels, Points

def fill[Pixel: (np.bool_, np.int32)](
    shape: tuple[int, ...],
    dtype: type[Pixel],
    points: Points,
    bounds: Indices,
    owners: Labels,
    ranks: Labels,
) -> NDArray[Pixel]: ...
def lower_to_distance(distance: Floats, points: Points, bounds: Indices) -> None: ...
