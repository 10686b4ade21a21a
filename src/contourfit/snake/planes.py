"""An image's planes made ready for filtering, and what kind of image it is."""

from __future__ import annotations

import numpy as np

from contourfit._core.exposure import extremes
from contourfit._typing import Floats, Mask
from contourfit.images.filters import extreme
from contourfit.images.image import Image
from contourfit.images.repair import fill_outside, remove_spikes

_SIGNIFICANT = 4.5  # standard errors
_MOST_SOLID = 0.02  # the share of a drawing's pixels that may lie deep inside a blot


def unit_planes(image: Image) -> Floats:
    """The repaired planes, scaled to run from 0 to 1."""
    planes = repaired_planes(image)
    low, high = (end / 2 for end in extremes(planes.ravel()))
    return np.divide(planes / 2 - low, high - low or 1, dtype=np.float32)


def repaired_planes(image: Image) -> Floats:
    """The planes without hot pixels, or a step at the rim of the region of interest."""
    extent = max(float(image.whole.exposure.scales[-1]), 1e-30)
    return fill_outside(remove_spikes(image, [2 * extent] * image.n_channels)).planes


def is_drawing(image: Image) -> bool:
    """Whether an image is a binary map of thin lines, and so an edge map already."""
    marked = binary_marks(image)
    if marked is None or not marked.any():
        return False
    solid = extreme(marked.astype(np.float32), (2, 2), largest=False)
    return bool(np.count_nonzero(solid) < _MOST_SOLID * np.count_nonzero(marked))


def binary_marks(image: Image) -> Mask | None:
    """The edge pixels of an image whose only values are 0 and one above; else None."""
    plane = image.planes[0]
    glimpse = plane[::7, ::7]
    if image.n_channels > 1 or np.any((glimpse != 0) & (glimpse != glimpse.max())):
        return None
    marked = plane != 0
    values = plane[marked]
    return marked if np.all(values == values.max(initial=0)) else None


def is_blank(image: Image) -> bool:
    """Whether no pixel's value, or its distance from the mean, says anything of its neighbours'."""
    planes = unit_planes(image)
    inside = np.ones(image.shape, np.bool_) if image.valid is None else image.valid
    for _ in range(2):
        planes -= planes.sum(axis=(1, 2), where=inside, keepdims=True) / max(inside.sum(), 1)
        planes *= inside
        together = (planes[:, 1:] * planes[:, :-1]).sum()
        together += (planes[..., 1:] * planes[..., :-1]).sum()
        if together * np.sqrt(inside.sum() / 2) > _SIGNIFICANT * np.square(planes).sum():
            return False
        planes = np.abs(planes)
    return True
