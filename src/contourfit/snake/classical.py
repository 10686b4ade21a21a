"""Edge maps that need no training: a given one, an image's gradient, and its lines."""

from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from typing import Literal

import numpy as np

from contourfit._core import crests, enclosures, gradient
from contourfit._core.density import edge_kernels
from contourfit._core.filters import Filter
from contourfit._typing import Floats, Spacing
from contourfit.images.filters import gaussian, gaussian_taps
from contourfit.images.image import Image
from contourfit.snake.curves import Curves
from contourfit.snake.edges import FLOOR, Edges, central_outlines
from contourfit.snake.planes import binary_marks, repaired_planes

Source = Literal["precomputed", "gradient", "bright", "dark"]

_ABOVE_CLUTTER = 5.0  # the least floor, in lower quartiles of the density
_NOISE_BOUND = 0.75  # three times what white noise gives
_LINE_SURROUND = 2.5  # times the scale


@dataclass(frozen=True)
class ClassicalEdgeMap:
    """Samples on the crests of an edge map. Lengths are in the units of the image's spacing."""

    source: Source
    scale: float = 0.0  #: of the Gaussian under a gradient or a line filter
    threshold: float = 0.05  #: crests below this share of the strong ones lose weight
    floor: float = FLOOR
    offset: float = 0.0
    holes: bool = True
    split: bool = False

    def edges(self, image: Image, n_threads: int, *, one: bool = False) -> Edges:
        points = binary_marks(image, n_threads) if self.source == "precomputed" else None
        if points is not None:
            weights = np.ones(len(points))
        else:
            points, weights = crests.find(
                self._strength(image, n_threads),
                image.valid_bytes,
                self.threshold,
                self.source in ("bright", "dark"),
                self._most_noise(image) if one else np.inf,
                n_threads,
            )
        samples = edge_kernels(points, weights, 1.0, True, n_threads)
        grid = samples.on_grid(image.shape, n_threads)
        floor = self.floor if self.source == "gradient" else max(self.floor, _clutter_floor(grid))
        return Edges(
            image,
            samples,
            partial(self._outlines, image, grid, floor, n_threads, one=one),
            n_threads,
            floor=floor,
            blur=1 + self.scale**2 / (image.spacing[0] * image.spacing[1]),
            offset=self.offset,
            split=self.split and not one,
            grid=grid,
        )

    def _strength(self, image: Image, n_threads: int) -> Floats:
        if self.source == "precomputed":
            return reduce(np.maximum, repaired_planes(image))
        planes = repaired_planes(image)
        if self.source == "gradient":
            return gradient.length(planes, _slope_filters(self.scale, image.spacing), n_threads)
        sigmas = [self.scale / size for size in image.spacing]
        grey = (planes / (len(planes) if self.source == "bright" else -len(planes))).sum(axis=0)
        surround = gaussian(grey, [_LINE_SURROUND * s for s in sigmas], n_threads=n_threads)
        return gaussian(grey, sigmas, n_threads=n_threads) - surround

    def _most_noise(self, image: Image) -> float:
        """Edges may fill a tight box, so bound its gradient's noise by that of single pixels."""
        if self.source != "gradient":
            return np.inf
        sigma = self.scale / min(image.spacing)
        return _NOISE_BOUND * image.n_channels**0.5 * image.whole.exposure.scales[0] / sigma**2

    def _outlines(
        self, image: Image, grid: Floats, floor: float, n_threads: int, *, one: bool
    ) -> Curves:
        shade = image.planes[0] if self.source == "gradient" else None
        labels = enclosures.find(grid, floor, self.holes, shade, not one, n_threads)
        if one:
            return central_outlines(labels, None, image.spacing, n_threads, split=self.split)
        return Curves.around(labels, None, n_threads)


def _clutter_floor(density: Floats) -> float:
    height, width = density.shape
    glimpse = np.sort(density[:: height // 64 + 1, :: width // 64 + 1], axis=None)
    return _ABOVE_CLUTTER * float(glimpse[len(glimpse) // 4])


@lru_cache(maxsize=16)
def _slope_filters(scale: float, spacing: Spacing) -> list[Filter]:
    """For the slope along each axis."""
    taps = [[gaussian_taps(scale / size) for size in spacing] for _ in spacing]
    for axis, size in enumerate(spacing):
        taps[axis][axis] = gaussian_taps(scale / size, 1) * np.float32(min(spacing) / size)
    return [Filter(each) for each in taps]
