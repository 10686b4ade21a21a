"""An image's planes made ready for filtering, and what kind of image it is."""

from __future__ import annotations

import numpy as np

from contourfit._core import channels
from contourfit._core.exposure import extremes
from contourfit._typing import Floats, Indices, Reals
from contourfit.images.filters import extreme
from contourfit.images.image import Image
from contourfit.images.repair import fill_outside, remove_spikes

_MOST_SOLID = 0.02  # the share of a drawing's pixels that may lie deep inside a blot


def mixed_planes(image: Image, mixing: Reals) -> Floats:
    """Mixtures of the repaired planes, which are first scaled to run from 0 to 1."""
    planes = repaired_planes(image)
    flat = planes.reshape(len(planes), -1)
    return channels.mixed(flat, mixing, *extremes(flat.ravel())).reshape(-1, *image.shape)


def repaired_planes(image: Image) -> Floats:
    """The planes without hot pixels, or a step at the rim of the region of interest."""
    extent = max(float(image.whole.exposure.scales[-1]), 1e-30)
    return fill_outside(remove_spikes(image, [2 * extent] * image.n_channels)).planes


def is_drawing(image: Image) -> bool:
    """Whether an image is a binary map of thin lines, and so an edge map already."""
    marks = binary_marks(image)
    if marks is None or not len(marks):
        return False
    solid = extreme(image.planes[0], (2, 2), largest=False)
    return bool(np.count_nonzero(solid) < _MOST_SOLID * len(marks))


def binary_marks(image: Image) -> Indices | None:
    """The flat indices of the edge pixels, if the only values are 0 and one above; else None."""
    plane = image.planes[0]
    glimpse = plane[:: len(plane) // 64 + 1]
    if image.n_channels > 1 or np.any((glimpse != 0) & (glimpse != glimpse.max())):
        return None
    marks = np.flatnonzero(plane != 0)
    values = plane.take(marks)
    return marks if np.all(values == values.max(initial=0)) else None


def is_blank(image: Image) -> bool:
    """Whether no pixel's value, or its distance from the mean, says anything of its neighbours'."""
    return channels.are_blank(repaired_planes(image), image.valid_bytes)
