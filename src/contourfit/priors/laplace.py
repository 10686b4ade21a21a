"""The region paper's prior: generalised Laplace distributions of area and perimeter."""

import math
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import gammaln

from contourfit._parameters import check_number
from contourfit._typing import Floats, Mask, Spacing
from contourfit.images.folds import Folds
from contourfit.priors.base import BasePrior
from contourfit.solver import Penalty, Solution, perimeter, solve_with_penalties

_EXPONENTS = np.linspace(1, 4, 31)  # those that "fit" tries
#: A few masks understate the spread, and a narrow prior would paint objects on an empty frame. So
#: α is at least as large as makes a measure of zero cost this many nats.
_COST_OF_NOTHING = 25.0


class Laplace(BasePrior):
    """Penalises (|A − μ₁| / α₁)^β₁ + (max(P − μ₂, 0) / α₂)^β₂ for area A and perimeter P.

    μ and α are maximum-likelihood estimates from the fully labelled masks, per unit of valid area,
    and are scaled to each image.

    Parameters
    ----------
    beta : float, pair of floats or "fit"
        The exponent, at least 1, or one for the area and one for the perimeter. 1 is the paper's
        Laplace distribution and 2 is normal; raising it forgives small deviations and forbids
        large ones. "fit" estimates both, between 1 and 4.

    Attributes
    ----------
    area_, perimeter_ : Penalty
        μ, α and β, as `mean`, `scale` and `exponent`. The area is a share of the frame, and the
        perimeter is per unit of area, in the units of `spacing`.
    """

    def __init__(self, *, beta: float | tuple[float, float] | Literal["fit"] = 1.0) -> None:
        self.beta = beta

    def _fit(self, folds: Folds, costs: list[Floats], n_threads: int) -> Self:
        betas = self.beta if isinstance(self.beta, tuple | list) else (self.beta, self.beta)
        if len(betas) != 2:
            raise ValueError(f"beta must be one exponent or two, not {self.beta!r}")
        densities = []
        for image, labels in zip(folds.training.images, folds.training.labels, strict=True):
            count = _count_valid(image.shape, image.valid)
            if np.count_nonzero(labels >= 0) == count > 0:
                outline = perimeter(labels > 0, image.spacing, image.valid)
                volume = count * math.prod(image.spacing)
                densities.append((np.count_nonzero(labels > 0) / count, outline / volume))
        if not np.any(densities, axis=0).all():
            raise ValueError(
                "the Laplace prior needs a fully labelled mask with both classes, but these have "
                'unlabelled pixels (-1) or one class each; use prior="calibrated" for scribbles'
            )
        self.area_, self.perimeter_ = map(_estimate, np.transpose(densities), betas, strict=True)
        return self

    def _solve(self, cost: Floats, **options: Any) -> tuple[Solution, Floats]:
        count = _count_valid(cost.shape, options["valid"])
        options["spacing"], area, outline = self._terms(options["spacing"], count)
        return solve_with_penalties(cost, area, outline, **options), cost

    def _local_terms(self, cost: Floats, n_threads: int = 1) -> tuple[Floats, float]:
        return cost, 0.0

    def _terms(self, spacing: Spacing, count: int) -> tuple[Spacing, Penalty, Penalty]:
        """The spacing and both penalties for `count` valid pixels, each of volume 1.

        A pixel's log likelihood must not depend on the unit of length.
        """
        unit, count = math.prod(spacing) ** (1 / len(spacing)), max(count, 1)
        area, outline = (
            Penalty(density.mean * factor, density.scale * factor, density.exponent)
            for density, factor in ((self.area_, count), (self.perimeter_, count * unit))
        )
        return tuple(size / unit for size in spacing), area, outline


def _count_valid(shape: tuple[int, ...], valid: Mask | None) -> int:
    return math.prod(shape) if valid is None else int(np.count_nonzero(valid))


def _estimate(values: NDArray[np.float64], beta: Any) -> Penalty:
    if isinstance(beta, str) and beta == "fit":
        # Fewer than three values say nothing of the tails.
        fits = [_estimate(values, b) for b in (_EXPONENTS if len(values) >= 3 else [1])]
        return min(fits, key=lambda fit: _surprise(values, fit))
    check_number(beta, 'beta, which must keep the problem convex or be "fit",', 1)
    mean = float(np.median(values))
    if beta > 1 and (span := np.ptp(values)) > 0:
        mean = minimize_scalar(
            lambda centre: np.sum((np.abs(values - centre) / span) ** beta),
            bounds=(values.min(), values.max()),
            options={"xatol": 1e-9 * span},
        ).x
    scale = (beta * np.mean(np.abs(values - mean) ** beta)) ** (1 / beta)
    return Penalty(
        float(mean), float(max(scale, mean / _COST_OF_NOTHING ** (1 / beta))), float(beta)
    )


def _surprise(values: NDArray[np.float64], fit: Penalty) -> float:
    """The mean negative log of the paper's density (6)."""
    deviation = np.mean((np.abs(values - fit.mean) / fit.scale) ** fit.exponent)
    return float(deviation + math.log(2 * fit.scale / fit.exponent) + gammaln(1 / fit.exponent))
