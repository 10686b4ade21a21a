"""Edge samples: picking them out, and finding them in a binary map."""

from __future__ import annotations

import numpy as np

from contourfit._core.density import KernelSum
from contourfit._typing import Mask, Points


def chosen_kernels(kernels: KernelSum, chosen: Mask) -> KernelSum:
    return KernelSum(
        kernels.points[chosen], kernels.weights[chosen], kernels.variances[chosen], kernels.cutoff
    )


def marked_pixels(marked: Mask) -> Points:
    return np.column_stack(np.divmod(np.flatnonzero(marked), marked.shape[1])).astype(np.float64)
