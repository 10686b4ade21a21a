from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from contourfit._typing import Floats

def in_blocks(
    function: Callable[[slice], object], shape: Sequence[int], n_threads: int
) -> None: ...
def on_core_threads(work: Callable[[], object], n_threads: int) -> None: ...
def add_to(values: Floats, amount: float, n_threads: int) -> None: ...
def pixelwise(
    function: Callable[..., NDArray[Any]], *arrays: NDArray[Any], n_threads: int
) -> Floats: ...
