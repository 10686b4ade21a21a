"""How deep each pixel lies inside a mask."""

from __future__ import annotations

import numpy as np

from contourfit._core import distance
from contourfit._typing import Floats, Mask, Spacing


def distance_to_background(mask: Mask, spacing: Spacing, n_threads: int = 1) -> Floats:
    """The Euclidean distance to the nearest false pixel. The frame is not background."""
    flat = np.ascontiguousarray(mask, bool).view(np.uint8).ravel()
    return distance.to_nearest_zero(flat, mask.shape, spacing, n_threads).reshape(mask.shape)
