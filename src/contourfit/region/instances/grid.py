"""A grid just fine enough for objects of one size, so that large objects cost no more."""

from math import ceil, log2
from typing import Any

import numpy as np
from numpy.typing import NDArray

from contourfit._typing import Floats
from contourfit.images.filters import halve, interpolate
from contourfit.images.image import Image

MOST_PIXELS_PER_RADIUS = 16


class Grid:
    """An image's grid, halved along each axis as far as the objects' radius allows."""

    def __init__(self, image: Image, radius: float, n_threads: int) -> None:
        self.shape, self.n_threads = image.shape, n_threads
        self.halvings: list[int] = []
        self.radii: list[float] = []  #: the radius in the grid's pixels
        for length, size in zip(image.shape, image.spacing, strict=True):
            pixels = min(radius / size, length * MOST_PIXELS_PER_RADIUS)
            self.halvings.append(ceil(log2(max(pixels / MOST_PIXELS_PER_RADIUS, 1))))
            self.radii.append(pixels / 2 ** self.halvings[-1])

    def coarsen(self, plane: Floats) -> Floats:
        for k in range(max(self.halvings)):
            steps = [1 + (k < count) for count in self.halvings]
            plane = halve(plane, steps, n_threads=self.n_threads)
        return plane

    def subsample(self, labels: NDArray[Any]) -> NDArray[Any]:
        """Like `coarsen`, without averaging."""
        for axis, count in enumerate(self.halvings):
            for _ in range(count):
                labels = labels.take(np.arange(0, labels.shape[axis] + 1, 2), axis, mode="clip")
        return labels

    def refine(self, plane: Floats) -> Floats:
        """Interpolate linearly on the image's grid."""
        if not any(self.halvings):
            return plane
        positions = [np.arange(n) / 2**k for n, k in zip(self.shape, self.halvings, strict=True)]
        return interpolate(plane, positions, n_threads=self.n_threads)
