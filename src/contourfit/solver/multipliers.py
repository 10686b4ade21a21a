"""Finds the area offset and boundary weight that are equivalent to penalties on both sizes.

With D the data term, A the area and P the perimeter, duality turns min D + f(A) + g(P) into

    max over offset and weight of  min (D + offset A + weight P) - f*(offset) - g*(weight).

The inner minimum is the plain problem. Its A and P can jump at the optimal multipliers, so the
answer is a blend of several of its solutions. Nothing here sees a pixel, so the inner problem may
be solved in any way, such as tile by tile.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

_DECISIVE_OFFSET = 1e30
_MAX_TRIALS = 100
_MAX_CHORDS = 60  # each one about halves the interval
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Penalty:
    """The energy `(|size - mean| / scale) ** exponent` of a generalised Laplace distribution."""

    mean: float
    scale: float
    exponent: float = 1.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():  # a NumPy float32 would spoil the search's precision
            object.__setattr__(self, name, float(value))
        if not (math.isfinite(self.mean) and 0 < self.scale < math.inf):
            raise ValueError(f"a penalty needs a finite mean and a positive scale, not {self}")
        if not 1 <= self.exponent < math.inf:
            raise ValueError(
                f"the exponent β must be at least 1, or the energy is not convex: {self.exponent}"
            )

    def __call__(self, size: float) -> float:
        return _power(abs(size - self.mean) / self.scale, self.exponent)

    def slope(self, size: float) -> float:
        """The derivative, and 0 at the mean."""
        excess = size - self.mean
        return self.exponent * self(size) / excess if excess else 0.0

    def size_at(self, slope: float) -> float:
        """A size at which the penalty has this slope, or a kink that spans it."""
        if self.exponent == 1:
            return self.mean
        excess = _power(abs(slope) * self.scale / self.exponent, 1 / (self.exponent - 1))
        return self.mean + math.copysign(self.scale * excess, slope)

    def conjugate(self, slope: float) -> float:
        """The Legendre-Fenchel transform, at a slope that the penalty attains."""
        size = self.size_at(slope)
        return slope * size - self(size)


class _Hinge(Penalty):
    """Leaves sizes below the mean free. That makes it convex in u when the size is a perimeter."""

    def __call__(self, size: float) -> float:
        return super().__call__(max(size, self.mean))


def _power(base: float, exponent: float) -> float:
    """Saturates where `**` would overflow."""
    return base**exponent if base <= 1 or exponent * math.log10(base) < 200 else 1e200


class Trial(Protocol):
    """A solution of the plain problem for one offset and weight."""

    @property
    def data(self) -> float: ...  # without the offset
    @property
    def area(self) -> float: ...
    @property
    def perimeter(self) -> float: ...
    @property
    def gap(self) -> float: ...
    @property
    def converged(self) -> bool: ...  # False ends the search


@dataclass(frozen=True, eq=False)
class Blend:
    """A convex combination of trials, whose perimeter is at most that given here."""

    shares: NDArray[np.float64]  #: one per trial, in the order in which they were made
    data: float
    area: float
    perimeter: float
    offset: float = 0.0
    weight: float = 0.0

    def towards(self, other: Blend, share: float) -> Blend:
        return Blend(
            (1 - share) * self.shares + share * other.shares,
            self.data + share * (other.data - self.data),
            self.area + share * (other.area - self.area),
            self.perimeter + share * (other.perimeter - self.perimeter),
        )


@dataclass(frozen=True)
class Search:
    """The best blend found, and a value that the minimum of the energy is not below."""

    blend: Blend
    lower_bound: float
    converged: bool


def penalised_energy(terms: Trial | Blend, area: Penalty, perimeter: Penalty) -> float:
    """Equation (9) of De Vylder et al., with no penalty on a perimeter below its mean."""
    return terms.data + area(terms.area) + perimeter(max(terms.perimeter, perimeter.mean))


def search_multipliers(
    attempt: Callable[[float, float], Trial], area: Penalty, perimeter: Penalty, *, tol: float
) -> Search:
    """Call `attempt(offset, weight)` until a blend of its results is within `tol` of optimal.

    Each pair of multipliers is the best for a problem that may only blend the trials so far.
    `attempt` should solve to a tolerance of `tol / 2` or less.
    """
    hinge = _Hinge(perimeter.mean, perimeter.scale, perimeter.exponent)
    trials: list[Trial] = []
    offset, weight, lower_bound = 0.0, 0.0, -math.inf
    while True:
        trial = attempt(offset, weight)
        trials.append(trial)
        inner = trial.data + offset * trial.area + weight * trial.perimeter - trial.gap
        lower_bound = max(lower_bound, inner - area.conjugate(offset) - hinge.conjugate(weight))
        if len(trials) == 1 and trial.converged:
            # The emptiest and fullest masks keep the next multipliers on the scale of the costs.
            trials += [attempt(sign * _DECISIVE_OFFSET, 0.0) for sign in (1, -1)]
        blend = _best_blend(trials, area, hinge)
        offset, weight = blend.offset, blend.weight
        allowed = max(tol * max(weight * blend.perimeter, 1), 2 * trial.gap)
        gap = penalised_energy(blend, area, perimeter) - lower_bound
        sound = all(trial.converged for trial in trials)
        converged = sound and gap <= allowed + 100 * _ROUNDING * abs(lower_bound)
        if converged or not sound or len(trials) == _MAX_TRIALS:
            return Search(blend, lower_bound, converged)


def _best_blend(trials: Sequence[Trial], area: Penalty, perimeter: Penalty) -> Blend:
    """Minimise the energy over blends of the trials: over the area for each weight in turn."""
    corners = [
        Blend(shares, trial.data, trial.area, trial.perimeter)
        for shares, trial in zip(np.eye(len(trials)), trials, strict=True)
    ]

    def best_for(weight: float) -> Blend:
        def terms(blend: Blend) -> tuple[float, float]:
            return blend.data + weight * blend.perimeter, blend.area

        def best_corner(offset: float) -> Blend:
            return min(corners, key=lambda c: c.data + offset * c.area + weight * c.perimeter)

        blend, offset = _balance(corners, terms, area, best_corner)
        return replace(blend, offset=offset)

    blend, weight = _balance(
        corners, lambda blend: (blend.data + area(blend.area), blend.perimeter), perimeter, best_for
    )
    return replace(blend, offset=best_for(weight).offset, weight=weight)


def _balance(
    corners: Sequence[Blend],
    terms: Callable[[Blend], tuple[float, float]],
    penalty: Penalty,
    best_for: Callable[[float], Blend],
) -> tuple[Blend, float]:
    """Minimise `rest + penalty(size)`, where `rest, size = terms(blend)`, and give its multiplier.

    `best_for(m)` minimises `rest + m * size`. This solves the problem on the chord between two
    blends that bracket the best size, then asks at that solution's multiplier for a better end.
    """
    ends = [extreme(corners, key=lambda blend: terms(blend)[1]) for extreme in (min, max)]
    for _ in range(_MAX_CHORDS):
        (small_rest, small), (large_rest, large) = terms(ends[0]), terms(ends[1])
        chord = (small_rest - large_rest) / (large - small) if large > small else -math.inf
        if chord <= penalty.slope(small):
            best, multiplier = ends[0], penalty.slope(small)
        elif chord >= penalty.slope(large):
            best, multiplier = ends[1], penalty.slope(large)
        else:
            share = (penalty.size_at(chord) - small) / (large - small)
            best, multiplier = ends[0].towards(ends[1], min(max(share, 0), 1)), chord
        found = best_for(multiplier)
        rest, size = terms(found)
        known = min(small_rest + multiplier * small, large_rest + multiplier * large)
        if rest + multiplier * size >= known - _ROUNDING * (abs(rest) + abs(multiplier * size)):
            break
        if math.isclose(penalty.slope(size), multiplier, rel_tol=_ROUNDING):
            return found, multiplier
        ends[1 if penalty.slope(size) > multiplier else 0] = found
    return best, multiplier
