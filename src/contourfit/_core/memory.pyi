from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

_Scalar = TypeVar("_Scalar", bound=np.generic)

def empty(shape: Sequence[int], dtype: type[_Scalar]) -> NDArray[_Scalar]: ...
