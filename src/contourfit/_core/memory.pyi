from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

def empty[Scalar: np.generic](shape: Sequence[int], dtype: type[Scalar]) -> NDArray[Scalar]: ...
