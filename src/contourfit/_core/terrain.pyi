from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from contourfit._core.filters import Filter
from contourfit._typing import Floats

class Terrain:
    def __init__(
        self,
        blurs: Sequence[Filter],
        units: Sequence[Sequence[float]],
        lowest: Filter,
        highest: Filter,
        smoothing: Filter,
    ) -> None: ...
    def features(
        self, planes: Sequence[Floats], pixels: NDArray[np.intp], n_threads: int
    ) -> Floats: ...
    def heights(self, planes: Sequence[Floats], weights: Floats, n_threads: int) -> Floats: ...
