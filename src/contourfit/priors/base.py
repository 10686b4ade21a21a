"""The interfaces of users' priors and of built-in ones, and one pair of calls that runs both."""

from abc import ABC, abstractmethod
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from contourfit._typing import Floats, Labels, Mask
from contourfit.images.folds import Folds
from contourfit.images.image import Image, as_pixel_values
from contourfit.priors.pacing import Problem, pace_of, solve_paced
from contourfit.solver import Solution, solve_masks, warn_if_unconverged


@runtime_checkable
class Prior(Protocol):
    """What `ProbabilisticContour(prior=...)` needs of an object. It need not inherit.

    Images and masks arrive as they do for a `Likelihood`.
    """

    def fit(self, images: list[Floats], masks: list[Labels], costs: list[Floats]) -> object:
        """Learn from training images, with the costs of a likelihood that had not seen them."""

    def terms(self, image: Floats, cost: Floats) -> tuple[ArrayLike, ArrayLike]:
        """Return the costs to minimise, and the boundary weight: one number, or one per pixel."""


class BasePrior(BaseEstimator, ABC):
    """Base of the built-in priors, which only an estimator fits and applies.

    They are not `Prior`s: a penalty on the whole area cannot be written as `terms`.
    """

    #: Whether `_local_terms` is all of it, with the same weight for every image.
    _is_local = False

    @abstractmethod
    def _fit(self, folds: Folds, costs: list[Floats], n_threads: int) -> Self:
        """Learn from each window's held-out costs."""

    @abstractmethod
    def _solve(self, cost: Floats, **options: Any) -> tuple[Solution, Floats]:
        """See `solve_under`. The options are those of `solver.solve`."""

    @abstractmethod
    def _local_terms(self, cost: Floats, n_threads: int = 1) -> tuple[Floats, float]:
        """See `local_terms`."""


def fit_prior(prior: Any, folds: Folds, costs: list[Floats], n_threads: int) -> Any:
    """Return a copy that is fitted to each window's held-out costs."""
    prior = clone(prior, safe=False)
    if isinstance(prior, BasePrior):
        return prior._fit(folds, costs, n_threads)
    prior.fit(*folds.of_windows().training.to_arrays(), [cost.copy() for cost in costs])
    return prior


def solve_under(prior: Any, image: Image, cost: Floats, **options: Any) -> tuple[Solution, Floats]:
    """Segment under a fitted prior; also return the final costs. `cost` may be overwritten."""
    options |= {"spacing": image.spacing, "valid": image.valid}
    if isinstance(prior, BasePrior):
        return prior._solve(cost, **options)
    cost, weight = local_terms(prior, image, cost)
    return solve_paced(cost, weight, **options), cost


def masks_under(
    prior: Any, pairs: list[tuple[Image, Floats]], **options: Any
) -> list[tuple[Image, Mask, Floats]]:
    """`solve_under` for one image or a few small ones, with a warning for any unconverged."""
    if getattr(prior, "_is_local", False):
        images = [image for image, _ in pairs]
        terms = (prior._local_terms(cost, options["n_threads"]) for _, cost in pairs)
        costs, (weight, *_) = zip(*terms, strict=True)
        valids, names = [x.valid for x in images], [x.name for x in images]
        options |= {"spacing": images[0].spacing, "valids": valids, "names": names}
        # An image that is large enough to be paced comes alone.
        n_iter = pace_of(Problem(costs[0], weight, valids[0]), **options)
        masks = solve_masks(list(costs), weight, min_iter=n_iter, **options)
        return list(zip(images, masks, costs, strict=True))
    solved = []
    for image, cost in pairs:
        solution, cost = solve_under(prior, image, cost, **options)
        warn_if_unconverged(solution, image.name)
        solved.append((image, solution.mask, cost))
    return solved


def local_terms(prior: Any, image: Image, cost: Floats) -> tuple[Floats, float | Floats]:
    """The costs and boundary weight, less what depends on the whole image. May overwrite `cost`."""
    if isinstance(prior, BasePrior):
        return prior._local_terms(cost)
    source = f"that {type(prior).__name__} gave for {image.name}"
    terms = prior.terms(image.to_array(), cost)
    if not (isinstance(terms, tuple | list) and len(terms) == 2):
        raise TypeError(f"the terms {source} must be a pair: the costs and a boundary weight")
    costs, weight = terms
    cost = as_pixel_values(costs, image, f"the cost {source}").copy()  # it may reuse its array
    weights = as_pixel_values(np.broadcast_to(weight, image.shape), image, f"the weight {source}")
    if weights.min() < 0:
        raise ValueError(f"the boundary weight {source} is negative")
    return cost, weights if np.ndim(weight) else float(weights.max())
