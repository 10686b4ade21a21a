"""Fitting a likelihood with its prior, and choosing among likelihoods on held-out pixels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from contourfit import likelihoods, priors
from contourfit._core.threads import map_threads, map_zipped
from contourfit._typing import Floats, Labels, Mask
from contourfit.images.folds import Folds, Window
from contourfit.likelihoods.foreign import cross_fit
from contourfit.priors.base import BasePrior, fit_prior, solve_under

_LIKELIHOODS = {
    "texture": likelihoods.Texture(),
    "gaussian": likelihoods.Gaussian(),
    "chan-vese": likelihoods.Gaussian(equal_variance=True),
    "poisson-gaussian": likelihoods.PoissonGaussian(),
    "gamma": likelihoods.Gamma(),
    "histogram": likelihoods.Histogram(),
}
_PRIORS = {"calibrated": priors.Calibrated(), "laplace": priors.Laplace()}

#: Held-out scores from a few images are noisy, and `Texture` copes best with what they cannot
#: show. So a rival must cut its error by this share, and by this much.
_MARGIN_SHARE, _MARGIN = 0.2, 0.005
_CLOSE = 2.0  # times the error to beat
_NEEDS_POSITION = 0.9  # position misleads if objects turn up elsewhere, so it is a last resort
_ALIGNMENT_GRID, _ALIGNED = 16, 0.3  # points along each axis; a median correlation
_MOST_COMPARED = 50  # masks


@dataclass(frozen=True)
class Candidate:
    """A fitted likelihood and prior, with what they made of each window when it was held out."""

    likelihood: Any
    prior: Any
    costs: list[Floats]  #: with the prior's share
    masks: list[Mask]
    dice: float


def resolve_likelihood(likelihood: object) -> Any:
    """Turn the estimator's parameter into an object, or None for "auto"."""
    if isinstance(likelihood, str):
        if likelihood == "auto" or likelihood in _LIKELIHOODS:
            return _LIKELIHOODS.get(likelihood)
    elif not isinstance(likelihood, type):
        if isinstance(likelihood, likelihoods.Likelihood):
            return likelihood
        if hasattr(likelihood, "fit") and hasattr(likelihood, "predict"):
            return likelihoods.Classifier(likelihood)
    raise ValueError(
        f"likelihood must be one of {['auto', *_LIKELIHOODS]}, a scikit-learn classifier, or an "
        f"object with fit and cost methods, not {likelihood!r}"
    )


def resolve_prior(prior: object) -> Any:
    """Turn the estimator's parameter into an object."""
    if isinstance(prior, str) and prior in _PRIORS:
        return _PRIORS[prior]
    if not isinstance(prior, type) and isinstance(prior, (BasePrior, priors.Prior)):
        return prior
    raise ValueError(
        f"prior must be one of {list(_PRIORS)}, or an object with fit and terms methods, "
        f"not {prior!r}"
    )


def select(likelihood: Any, prior: Any, folds: Folds, seed: int, n_threads: int) -> Candidate:
    """Fit `likelihood`, or where that is None the built-in one that does best."""
    first = likelihoods.Texture() if likelihood is None else likelihood
    best = _candidate(*cross_fit(first, folds, seed, n_threads), prior, folds, n_threads)
    if likelihood is not None or _error_to_beat(best) < _MARGIN:
        return best
    rivals: list[Any] = [likelihoods.Gaussian()]
    if best.dice < _NEEDS_POSITION and _objects_are_aligned(folds.training.labels):
        rivals.append(likelihoods.Texture(position=True))
    untuned = priors.Calibrated(boundary_weight=min(folds.windows[0].image.spacing), area_offset=0)
    for rival in rivals:
        fitted = cross_fit(rival, folds, seed, n_threads)
        # Tuning a prior is slow, so it is spent only on a rival that is close without.
        if 1 - _candidate(*fitted, untuned, folds, n_threads).dice < _CLOSE * _error_to_beat(best):
            candidate = _candidate(*fitted, prior, folds, n_threads)
            if 1 - candidate.dice < _error_to_beat(best):
                best = candidate
    return best


def _error_to_beat(best: Candidate) -> float:
    return min((1 - _MARGIN_SHARE) * (1 - best.dice), 1 - best.dice - _MARGIN)


def _candidate(
    likelihood: Any, costs: list[Floats], prior: Any, folds: Folds, n_threads: int
) -> Candidate:
    """Fit a prior to a fitted likelihood's held-out costs, and score the pair."""
    prior = fit_prior(prior, folds, costs, n_threads)

    def segment(index: int, threads: int) -> tuple[Mask, Floats]:
        image = folds.windows[index].image
        solution, cost = solve_under(prior, image, costs[index].copy(), n_threads=threads)
        return solution.mask, cost

    is_foreign = not isinstance(prior, BasePrior)
    results = map_threads(segment, range(len(costs)), n_threads, detached=is_foreign)
    masks, final_costs = [mask for mask, _ in results], [cost for _, cost in results]
    return Candidate(likelihood, prior, final_costs, masks, _mean_dice(folds, masks, n_threads))


def _mean_dice(folds: Folds, masks: list[Mask], n_threads: int) -> float:
    """Over the training images, given a mask for each of their windows."""

    def count(window: Window, mask: Mask) -> tuple[np.intp, np.intp]:
        found, objects = mask & (window.labels >= 0), window.labels > 0
        total = np.count_nonzero(found) + np.count_nonzero(objects)
        return 2 * np.count_nonzero(found & objects), total

    sources = [window.source for window in folds.windows]
    counts = np.zeros((len(folds.training.images), 2))
    np.add.at(counts, sources, map_zipped(count, folds.windows, masks, n_threads=n_threads))
    shared, total = counts[np.unique(sources)].T
    return float(np.divide(shared, total, np.ones_like(total), where=total > 0).mean())


def _objects_are_aligned(labels: list[Labels]) -> bool:
    """Whether at least three masks have their objects in about the same part of the frame."""
    maps = []
    for mask in labels:
        grid = [
            (2 * np.arange(_ALIGNMENT_GRID) + 1) * n // (2 * _ALIGNMENT_GRID) for n in mask.shape
        ]
        coarse = mask[np.ix_(*grid)].ravel() > 0
        if coarse.any() and not coarse.all():
            maps.append(coarse)
    if len(maps) < 3:
        return False
    correlations = np.atleast_2d(np.corrcoef(maps[:_MOST_COMPARED]))
    return bool(np.median(correlations[np.triu_indices_from(correlations, 1)]) > _ALIGNED)
