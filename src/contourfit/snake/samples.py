"""Edge samples: picking some out, and placing them on pixels."""

import numpy as np

from contourfit._core.density import KernelSum
from contourfit._typing import Indices, Mask, Points


def chosen_kernels(kernels: KernelSum, chosen: Mask) -> KernelSum:
    return KernelSum(
        kernels.points[chosen], kernels.weights[chosen], kernels.variances[chosen], kernels.cutoff
    )


def pixel_centres(indices: Indices, shape: tuple[int, ...]) -> Points:
    """From flat indices."""
    return np.column_stack(np.divmod(indices, shape[1])).astype(np.float64)
