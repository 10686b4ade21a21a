import numpy as np
from numpy.typing import NDArray

from contourfit._typing import Floats, Reals

def mixed(channels: Floats, mixing: Reals, low: float, high: float) -> Floats: ...
def are_blank(planes: Floats, valid: NDArray[np.uint8] | None) -> bool: ...
