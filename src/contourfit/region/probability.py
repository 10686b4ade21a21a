"""Each pixel's probability of being object, by logistic regression on held-out pixels."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from contourfit._core.blocks import in_blocks, pixelwise
from contourfit._core.threads import map_threads
from contourfit._typing import Floats, Mask
from contourfit.images import filters
from contourfit.images.folds import Folds
from contourfit.images.image import Image

_N_SAMPLES = 30_000
_RIDGE = 1e-5
_BLUR = 1.5  # pixels
_SUREST_COST = 16  # nats, at which a pixel's own evidence levels off


def fit_probability(
    folds: Folds, costs: list[Floats], masks: list[Mask], n_threads: int
) -> NDArray[np.float64]:
    """Return the intercept, then the weight of each kind of evidence."""

    def sample(index: int, threads: int) -> NDArray[np.float64]:
        """Rows of the pixels' weights, then of their evidence for the class that they are in."""
        window, parts = folds.windows[index], []
        depth = _depth(window.image, masks[index], threads)
        for sign, members in ((-1, window.labels == 0), (1, window.labels > 0)):
            indices = np.flatnonzero(members)
            step = 2 * len(costs) * len(indices) // _N_SAMPLES + 1
            chosen = indices[::step]
            evidence = _own_evidence(costs[index].take(chosen)), depth.take(chosen)
            parts.append(np.broadcast_arrays(step, sign, *(sign * each for each in evidence)))
        return np.concatenate(parts, axis=1, dtype=float)

    samples = np.hstack(map_threads(sample, range(len(costs)), n_threads))
    shares, table = samples[0] / samples[0].sum(), samples[1:]

    def loss(coefficients: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        log_odds = np.einsum("k,kn->n", coefficients, table)
        surprises = np.log1p(np.exp(-np.abs(log_odds))) - np.minimum(log_odds, 0)
        slopes = np.einsum("kn,n->k", table, shares * np.expm1(-surprises))
        penalty = _RIDGE * np.sum(coefficients**2)
        return np.sum(shares * surprises) + penalty, slopes + 2 * _RIDGE * coefficients

    # No evidence for the object may count against it.
    bounds = [(None, None)] + [(0, None)] * (len(table) - 1)
    # L-BFGS-B would wake BLAS's threads, which then spin on every core for a tenth of a second.
    return minimize(loss, [0, 1, 0.5], method="TNC", jac=True, bounds=bounds).x


def probability(
    coefficients: NDArray[np.float64], image: Image, cost: Floats, mask: Mask, n_threads: int
) -> Floats:
    """The probability of object, which is 0 outside the region of interest."""
    intercept, cost_weight, depth_weight = coefficients.tolist()
    result = _depth(image, mask, n_threads)

    def fill(rows: slice) -> None:
        log_odds = intercept + cost_weight * _own_evidence(cost[rows])
        log_odds += depth_weight * result[rows]
        if image.valid is not None:
            log_odds[~image.valid[rows]] = -np.inf
        expit(log_odds, out=result[rows])

    in_blocks(fill, image.shape, n_threads)
    return result


def _own_evidence(cost: Floats) -> Floats:
    """Minus the cost, damped where it is extreme."""
    return np.divide(cost, -1 - np.abs(cost) / _SUREST_COST, dtype=np.float32)


def _depth(image: Image, mask: Mask, n_threads: int) -> Floats:
    """How deep each pixel lies in the mask, from -1/2 to 1/2."""
    sigmas = [_BLUR * min(image.spacing) / size for size in image.spacing]
    centred = pixelwise(lambda part: part - np.float32(0.5), mask, n_threads=n_threads)
    return filters.gaussian(centred, sigmas, n_threads=n_threads)
