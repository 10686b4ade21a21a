from collections.abc import Sequence

from contourfit._typing import Floats

def length(planes: Floats, taps: Sequence[Sequence[Floats]], n_threads: int) -> Floats: ...
