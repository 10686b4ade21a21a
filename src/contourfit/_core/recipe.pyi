from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from contourfit._typing import Floats, Reals

MIX: int
POSITION: int
FILTER: int
FORMULA: int
NETWORK: int
DISTANCE: int
HYPOTENUSE: int
PRODUCT: int
RATIO: int
PROBABILITY: int
COMPLEMENT: int

class Program:
    def __init__(
        self,
        steps: Sequence[tuple[int, int, int, Sequence[int], Sequence[Sequence[float]]]],
        slot_halvings: Sequence[Sequence[int]],
    ) -> None: ...
    def run(
        self,
        channels: Floats,
        offsets: Sequence[float],
        components: Reals,
        gain: float,
        origin: Sequence[int],
        whole_shape: Sequence[int],
        stages: Sequence[Floats],
        pixels: NDArray[np.intp] | None,
        n_threads: int,
    ) -> Floats: ...
