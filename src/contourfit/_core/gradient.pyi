from collections.abc import Sequence

from contourfit._core.filters import Filter
from contourfit._typing import Floats

def length(planes: Floats, slopes: Sequence[Filter], n_threads: int) -> Floats: ...
