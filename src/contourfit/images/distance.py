"""How far each pixel is from one side of a mask, and which pixel there is the nearest."""

import numpy as np

from contourfit._core.distance import to_nearest_zero
from contourfit._core.memory import empty
from contourfit._typing import Floats, Indices, Mask, Spacing


def distance_to_background(mask: Mask, spacing: Spacing, n_threads: int = 1) -> Floats:
    """The Euclidean distance to the nearest false pixel. The frame is not background."""
    return to_nearest_zero(np.ascontiguousarray(mask, bool), spacing, None, n_threads)


def nearest_background(mask: Mask, spacing: Spacing, n_threads: int = 1) -> Indices:
    """The flat index of the nearest false pixel; of some pixel, if there is none.

    A tie goes to the least position along the last axis, then the one before. Saved models depend
    on that.
    """
    nearest = empty(mask.shape, np.intp)
    steps = tuple(size / min(spacing) for size in spacing)  # whole numbers keep ties exact
    to_nearest_zero(np.ascontiguousarray(mask, bool), steps, nearest.ravel(), n_threads)
    return nearest
