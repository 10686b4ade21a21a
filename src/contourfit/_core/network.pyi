import numpy as np
from numpy.typing import NDArray

from contourfit._typing import Floats

UNITS: int
BATCH: int
INPUT_MULTIPLE: int
FIXED_ROWS: int

def train(
    network: Floats,
    samples: Floats,
    targets: Floats,
    weights: Floats,
    starts: NDArray[np.intp],
    rates: Floats,
    decay: float,
) -> None: ...
