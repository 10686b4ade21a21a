"""An image's planes made ready for filtering, and what kind of image it is."""

import numpy as np

from contourfit._core import channels, marks
from contourfit._core.exposure import extremes
from contourfit._typing import Floats, Points, Reals
from contourfit.images.filters import extreme
from contourfit.images.image import Image
from contourfit.images.repair import fill_outside, remove_spikes

_MOST_SOLID = 0.02  # the share of a drawing's pixels that may lie deep inside a blot


def mixed_planes(image: Image, mixing: Reals) -> Floats:
    """Mixtures of the repaired planes, which are first scaled to run from 0 to 1."""
    planes = repaired_planes(image)
    flat = planes.reshape(len(planes), -1)
    return channels.mixed(flat, mixing, *extremes(flat[None])[0]).reshape(-1, *image.shape)


def repaired_planes(image: Image) -> Floats:
    """The planes without hot pixels, or a step at the rim of the region of interest."""
    extent = max(float(image.whole.exposure.scales[-1]), 1e-30)
    return fill_outside(remove_spikes(image, [2 * extent] * image.n_channels)).planes


def is_drawing(image: Image, n_threads: int = 1) -> bool:
    """Whether an image is a binary map of thin lines, and so an edge map already."""
    points = binary_marks(image, n_threads)
    if points is None or not len(points):
        return False
    solid = extreme(image.planes[0], (2, 2), largest=False, n_threads=n_threads)
    return bool(np.count_nonzero(solid) < _MOST_SOLID * len(points))


def binary_marks(image: Image, n_threads: int) -> Points | None:
    """The centres of the edge pixels, if the only values are 0 and one above; else None."""
    low, high = image.ranges()[0]
    return None if image.n_channels > 1 or low < 0 else marks.find(image.planes[0], high, n_threads)


def is_blank(image: Image) -> bool:
    """Whether no pixel's value, or its distance from the mean, says anything of its neighbours'."""
    return channels.are_blank(repaired_planes(image), image.valid_bytes)
