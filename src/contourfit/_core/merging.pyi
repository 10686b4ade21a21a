import numpy as np
from numpy.typing import NDArray

from contourfit._typing import Floats, Labels

EVIDENCE_COLUMN: int

def tally(
    basins: Labels, cost: Floats, count: int, z0: float, y0: float, x0: float
) -> NDArray[np.float64]: ...

class Forest:
    def __init__(self, pairs: Labels, saddles: Floats, peaks: Floats) -> None: ...
    def join_shallow(self, ratio: float, depth: float) -> None: ...
    def join_by_shape(
        self, ratio: float, basin_sums: NDArray[np.float64], typical: float, ndim: int
    ) -> None: ...
    def objects(self) -> Labels: ...
