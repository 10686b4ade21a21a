from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from contourfit._typing import Floats

class Terrain:
    def __init__(
        self,
        depth: Floats,
        low: Floats,
        high: Floats,
        blurs: Sequence[Floats],
        units: Sequence[Sequence[float]],
    ) -> None: ...
    def features(self, pixels: NDArray[np.intp]) -> Floats: ...
    def predict(self, weights: Floats, n_threads: int) -> Floats: ...
