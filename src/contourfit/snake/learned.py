"""The learned edge map of a whole frame: the gradient of the probability of being object."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from contourfit._core.blocks import add_to
from contourfit._core.density import edge_kernels
from contourfit._core.steps import free_points
from contourfit._typing import Floats, Mask
from contourfit.images.collection import TrainingSet
from contourfit.images.folds import make_folds
from contourfit.images.image import Image
from contourfit.likelihoods import Texture
from contourfit.priors import Calibrated
from contourfit.priors.base import fit_prior
from contourfit.snake.curves import Curves
from contourfit.snake.edges import Edges, central_outlines
from contourfit.snake.fitting import Examples
from contourfit.solver import solve_masks

_BANDWIDTHS = (0.0, 2.0)
_WIDEST = 16  # far above what `fit` chooses; a damaged file could otherwise stall the snake


@dataclass(frozen=True)
class CostEdgeMap:
    """Edges of an image of costs. A probability is steepest where its log odds change sign."""

    boundary_weight: float  #: nats that a unit of outline must gain to be kept
    area_offset: float  #: nats added to every cost
    split: bool
    #: In pixels; 0 leaves the outlines where they start, which keeps thin lines.
    bandwidth: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.bandwidth <= _WIDEST:
            raise ValueError(f"a bandwidth of {self.bandwidth} pixels is impossible")

    def edges(self, image: Image, n_threads: int, *, one: bool = False) -> Edges:
        return next(self.edges_of([image.planes[0].copy()], [image], n_threads, one=one))

    def edges_of(
        self, costs: list[Floats], images: list[Image], n_threads: int, *, one: bool
    ) -> Iterator[Edges]:
        """`edges`, for the costs of one image or of a few small ones. It overwrites them."""
        for cost in costs:
            add_to(cost, self.area_offset, n_threads)
        valids, spacing = [image.valid for image in images], images[0].spacing
        weight = self.boundary_weight
        masks = solve_masks(costs, weight, valids=valids, spacing=spacing, n_threads=n_threads)
        for mask, cost, image in zip(masks, costs, images, strict=True):
            yield self._edges_around(mask, cost, image, n_threads, one=one)

    def _edges_around(
        self, mask: Mask, cost: Floats, image: Image, n_threads: int, *, one: bool
    ) -> Edges:
        if one:
            outlines = central_outlines(mask, cost, image.spacing, n_threads, split=self.split)
        else:
            outlines = Curves.around(mask, cost, n_threads)
        points = free_points(outlines.points, outlines.bounds, image.shape, n_threads)
        bandwidth = self.bandwidth or 1.0
        return Edges(
            image,
            edge_kernels(points, np.ones(len(points)), bandwidth, False, n_threads),
            lambda: outlines,
            n_threads,
            stiffness=0.5 * bandwidth**4,
            blur=self.bandwidth**2,
            offset=self.offset,
            split=self.split and not one,
        )


@dataclass(frozen=True)
class LearnedEdgeMap:
    """The region method's likelihood, and how its costs become edges."""

    likelihood: Texture
    outliner: CostEdgeMap

    def edges(self, image: Image, n_threads: int, *, one: bool = False) -> Edges:
        return next(self.edges_of_each([image], n_threads, one=one))

    def edges_of_each(self, images: list[Image], n_threads: int, *, one: bool) -> Iterator[Edges]:
        costs = [self.likelihood.image_cost(image, n_threads) for image in images]
        return self.outliner.edges_of(costs, images, n_threads, one=one)


def fit_learned(
    training: TrainingSet, *, one: bool, seed: int, n_threads: int
) -> tuple[LearnedEdgeMap, Examples]:
    """Return the map, and the held-out costs on which its outliner was fitted."""
    folds, likelihood = make_folds(training), Texture()
    costs = likelihood.cross_fit(folds, seed, n_threads)
    prior = fit_prior(Calibrated(), folds, costs, n_threads)
    held_out = Examples(
        [replace(w.image, planes=cost[None]) for cost, w in zip(costs, folds.windows, strict=True)],
        [window.labels for window in folds.windows],
        one,
        n_threads,
    )
    outliner = CostEdgeMap(prior.boundary_weight_, prior.area_offset_, held_out.part_at_necks())
    lighter = [outliner.boundary_weight / 4]  # the kernels smooth the outline too
    outliner = held_out.search(outliner, bandwidth=_BANDWIDTHS, boundary_weight=lighter)
    return LearnedEdgeMap(likelihood, outliner), held_out
