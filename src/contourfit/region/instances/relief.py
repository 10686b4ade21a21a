"""A height map with one hill for each object.

The distance to the background dips only where a clump narrows. The distance to an object's own
edge dips along every seam between objects, but needs the labels. A linear model predicts the
ratio of the two from the local shape of the mask, the image and the costs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from math import ceil

import numpy as np
from numpy.typing import NDArray

from contourfit._core.blocks import in_blocks, pixelwise
from contourfit._core.terrain import Terrain
from contourfit._core.threads import map_threads, map_zipped
from contourfit._typing import Floats, Mask
from contourfit.images.distance import distance_to_background, nearest_background
from contourfit.images.filters import extreme_filter, gaussian_filter
from contourfit.images.image import Image
from contourfit.objects.labels import seams
from contourfit.region.instances.examples import Example
from contourfit.region.instances.grid import Grid

# Lengths in units of the objects' radius. Saved weights depend on these.
_MASK_SCALES = (1 / 6, 2 / 5)
_IMAGE_SCALES = (1 / 20, 1 / 8)
_COST_SCALE = 1 / 8
_SMOOTHING = 1 / 9
_DEEPEST = 2.0  # so that a confluent sheet is a plateau, on which only the image counts
_COST_RANGE = (-8.0, 4.0)  # nats; an object's inside is often less sure near a seam

_SEAM_RATIO = 0.7  # pixels with a lower ratio are near a seam, and rare
_SEAM_SHARE = 0.2  # the extra weight that they share
_RIDGE = 0.003
_SAMPLES = 60_000


@dataclass(frozen=True)
class Relief:
    """The fitted model of the height map."""

    radius: float  #: of a typical object, in the units of the spacing
    size: float  #: its area or volume, by which fragments are told; 0 if they are not
    colour: Floats  #: mixes the channels so that objects are brighter than their background
    weights: Floats  #: the intercept, then one for each feature

    def __post_init__(self) -> None:
        if not 0 < self.radius < np.inf:
            raise ValueError(f"the objects' radius must be positive, not {self.radius}")

    @classmethod
    def fit(cls, examples: Sequence[Example], n_threads: int) -> Relief | None:
        """Return None if no objects touch, which leaves nothing to learn."""
        radius = _typical_radius(examples, n_threads)
        ndim = examples[0].image.ndim
        size = (ndim + 1) / 3 * np.pi * radius**ndim  # of a disc or a ball
        relief = cls(radius, size, _colour(examples, n_threads), np.empty(0, np.float32))

        count = _SAMPLES // len(examples)
        sums = map_threads(
            lambda each, threads: _products(*relief._sample(each, count, threads)),
            examples,
            n_threads,
        )
        everywhere, near_seams = np.sum(sums, axis=0)
        if not near_seams[0, 0]:
            return None
        means = (1 - _SEAM_SHARE) / everywhere[0, 0] * everywhere
        means += _SEAM_SHARE / near_seams[0, 0] * near_seams
        return replace(relief, weights=_ridge_regression(means))

    def height(self, image: Image, mask: Mask, cost: Floats, n_threads: int) -> Floats:
        """Estimate each foreground pixel's distance from the edge of its own object, in radii."""
        grid = Grid(image, self.radius, n_threads)
        planes = self._planes(grid, image, mask, cost)
        return grid.refine(_terrain(*grid.radii).heights(planes, self.weights, n_threads))

    def _planes(self, grid: Grid, image: Image, mask: Mask, cost: Floats) -> list[Floats]:
        """New arrays of the depth, the mask, the image in grey and the costs, on the grid."""
        n_threads = grid.n_threads
        in_radii = tuple(size / self.radius for size in image.spacing)
        depth = grid.coarsen(distance_to_background(mask, in_radii, n_threads))
        in_blocks(lambda k: np.minimum(depth[k], _DEEPEST, out=depth[k]), depth.shape, n_threads)
        return [
            depth,
            grid.coarsen(pixelwise(np.asarray, mask, n_threads=n_threads)),
            pixelwise(self._grey, *map(grid.coarsen, image.planes), n_threads=n_threads),
            grid.coarsen(pixelwise(lambda x: x.clip(*_COST_RANGE), cost, n_threads=n_threads)),
        ]

    def _grey(self, *planes: Floats) -> Floats:
        return reduce(
            np.add, (share * plane for share, plane in zip(self.colour, planes, strict=True))
        )

    def _sample(self, example: Example, count: int, n_threads: int) -> tuple[Floats, Floats]:
        """The features and the true ratio at up to `count` evenly spread foreground pixels."""
        grid = Grid(example.image, self.radius, n_threads)
        planes = depth, *_ = self._planes(grid, example.image, example.mask, example.cost)
        objects, spacing = grid.subsample(example.objects), tuple(1 / r for r in grid.radii)
        # Growing the objects gives a seam also where the mask bridges a gap between them.
        seam = seams(objects.take(nearest_background(objects <= 0, spacing, n_threads)))
        seam &= grid.subsample(example.mask)
        known = np.flatnonzero((depth > 0) & (objects >= 0))
        chosen = known[:: len(known) // count + 1]
        ratios = distance_to_background(~seam, spacing, n_threads).take(chosen) / depth.take(chosen)
        return _terrain(*grid.radii).features(planes, chosen, n_threads), np.minimum(ratios, 1)


@lru_cache(maxsize=16)
def _terrain(*radii: float) -> Terrain:
    """For objects of this radius in pixels along each axis. No feature depends on the exposure."""
    scales = (*_MASK_SCALES, *_IMAGE_SCALES, _COST_SCALE, _SMOOTHING)
    *sigmas, smoothing = (tuple(scale * radius for radius in radii) for scale in scales)
    window = tuple(map(ceil, radii))
    return Terrain(
        [gaussian_filter(each) for each in sigmas],
        sigmas,
        extreme_filter(window, largest=False),
        extreme_filter(window, largest=True),
        gaussian_filter(smoothing),
    )


def _typical_radius(examples: Sequence[Example], n_threads: int) -> float:
    """From the mean depth of the objects' pixels, which for a ball is radius / (ndim + 1)."""

    def depths(example: Example, threads: int) -> Floats:
        inside = example.objects > 0
        cores = inside & ~seams(example.objects)
        return distance_to_background(cores, example.image.spacing, threads)[inside]

    mean_depth = float(np.concatenate(map_threads(depths, examples, n_threads)).mean())
    spacing = examples[0].image.spacing
    return (len(spacing) + 1) * max(mean_depth, min(spacing))


def _colour(examples: Sequence[Example], n_threads: int) -> Floats:
    """Seams count as background, so that a confluent sheet has some."""

    def contrast(example: Example) -> list[float]:
        between = (example.objects == 0) | seams(example.objects)
        inside, planes = (example.objects > 0) & ~between, example.image.planes
        if not (inside.any() and between.any()):
            return [0.0] * len(planes)
        return [p[inside].mean(dtype=float) - p[between].mean(dtype=float) for p in planes]

    colour = np.sum(map_zipped(contrast, examples, n_threads=n_threads), axis=0)
    return (colour / (np.abs(colour).sum() or 1)).astype(np.float32)


def _products(features: Floats, ratios: Floats) -> list[NDArray[np.float64]]:
    """Sums of the products of (1, *features, ratio): over all pixels, and over those near a seam.

    They avoid BLAS, whose result depends on its number of threads.
    """
    columns = np.array([np.ones(len(ratios)), *features.T, ratios], float)
    near_seams = columns.compress(ratios < _SEAM_RATIO, axis=1)
    return [np.einsum("in,jn->ij", each, each) for each in (columns, near_seams)]


def _ridge_regression(mean_products: NDArray[np.float64]) -> Floats:
    """The intercept and weights, penalised as if each feature were standardised."""
    means = mean_products[0, 1:]
    covariance = mean_products[1:, 1:] - np.outer(means, means)
    penalty = _RIDGE * np.diag(covariance.diagonal()[:-1] + 1e-4)
    weights = np.linalg.solve(covariance[:-1, :-1] + penalty, covariance[:-1, -1])
    return np.r_[means[-1] - means[:-1] @ weights, weights].astype(np.float32)
