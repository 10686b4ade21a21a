from collections.abc import Sequence

from contourfit._typing import Floats, Reals

def interpolate(volume: Floats, positions: Sequence[Reals], n_threads: int) -> Floats: ...
