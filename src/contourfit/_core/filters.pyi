from collections.abc import Sequence

from numpy.typing import ArrayLike

from contourfit._typing import Floats

WEIGHTED_SUM: int
MINIMUM: int
MAXIMUM: int

class Filter:
    def __init__(
        self, taps: Sequence[ArrayLike], steps: Sequence[int] | None = None, reduction: int = ...
    ) -> None: ...
    def __call__(self, plane: ArrayLike, n_threads: int) -> Floats: ...
