"""A boundary weight and an area offset, chosen for the best Dice on held-out pixels."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from contourfit._core.blocks import add_to
from contourfit._core.threads import map_threads, map_zipped
from contourfit._parameters import check_number
from contourfit._typing import Floats, Mask, Spacing
from contourfit.images.folds import Folds
from contourfit.images.image import Box
from contourfit.images.sampling import choose_boxes
from contourfit.priors.base import BasePrior
from contourfit.priors.pacing import solve_paced
from contourfit.solver import Solution, solve_masks

_CROP_PIXELS, _TOTAL_PIXELS = 1 << 16, 1 << 20
_TRIAL_TOL, _TRIAL_ITERATIONS = 0.05, 300  # Dice settles long before the energy does
#: The search runs over log2(weight / usual) and arcsinh(offset / usual), with steps that shrink.
_STEPS = ((2.0, 2.4), (2.0, 0.8), (1.0, 0.4), (0.5, 0.2), (0.5, 0.1), (0.25, 0.05))
_MAX_MOVES = 8  # for each size of step
#: A few images give a noisy score, so leaving the usual setting must cut the error by these shares:
#: times the square of the first coordinate, and times the second, up to 1. More smoothing is
#: doubted more, since held-out costs are rougher than those of the model that sees all the data.
_LIGHTER_DOUBT, _HEAVIER_DOUBT, _OFFSET_DOUBT = 0.01, 0.025, 0.2
_ERROR_FLOOR = 1e-4  # keeps the log of a perfect score finite
_SOFTENING = 0.05  # of the mean denominator of Dice, added to each image's
_FLAT = 0.03  # a loss that rises less than this all round is not worth finer steps

Setting = tuple[float, float]


class Calibrated(BasePrior):
    """The prior whose two numbers segment held-out training pixels best.

    Parameters
    ----------
    boundary_weight : float, optional
        Fix the cost of a unit of boundary, in nats. Raising it smooths outlines and removes specks.
    area_offset : float, optional
        Fix the cost added to every object pixel, in nats. Raising it shrinks objects.

    Attributes
    ----------
    boundary_weight_, area_offset_ : float
        The values in use. The weight is in the units of `spacing`.
    """

    _is_local = True

    def __init__(
        self, *, boundary_weight: float | None = None, area_offset: float | None = None
    ) -> None:
        self.boundary_weight = boundary_weight
        self.area_offset = area_offset

    def _fit(self, folds: Folds, costs: list[Floats], n_threads: int) -> Self:
        if self.boundary_weight is not None:
            check_number(self.boundary_weight, "boundary_weight", 0)
        if self.area_offset is not None:
            check_number(self.area_offset, "area_offset")
        spacing = folds.windows[0].image.spacing
        crops = _choose_crops(folds, costs, n_threads)
        # One nat for each pixel of boundary suits most costs, but not very large or small ones.
        typical = float(np.median([crop.typical_cost for crop in crops]))
        usual = min(max(1.0, typical / 32), 2 * typical) or 1.0

        def values(setting: Setting) -> Setting:
            weight, offset = usual * min(spacing) * 2 ** setting[0], usual * math.sinh(setting[1])
            return (
                weight if self.boundary_weight is None else float(self.boundary_weight),
                offset if self.area_offset is None else float(self.area_offset),
            )

        def loss(setting: Setting) -> float:
            weight, offset = values(setting)
            if (weight, offset) not in errors:
                errors[weight, offset] = _error(crops, weight, offset, spacing, n_threads)
            doubt = (_HEAVIER_DOUBT if setting[0] > 0 else _LIGHTER_DOUBT) * setting[0] ** 2
            doubt += _OFFSET_DOUBT * min(abs(setting[1]), 1)
            return math.log(errors[weight, offset] + _ERROR_FLOOR) + doubt

        errors: dict[Setting, float] = {}
        fixed = self.boundary_weight is not None and self.area_offset is not None
        self.boundary_weight_, self.area_offset_ = values((0, 0) if fixed else _descend(loss))
        return self

    def _solve(self, cost: Floats, **options: Any) -> tuple[Solution, Floats]:
        cost, weight = self._local_terms(cost, options["n_threads"])
        return solve_paced(cost, weight, **options), cost

    def _local_terms(self, cost: Floats, n_threads: int = 1) -> tuple[Floats, float]:
        add_to(cost, self.area_offset_, n_threads)
        return cost, self.boundary_weight_


class _Crop(NamedTuple):
    cost: Floats
    typical_cost: np.floating  #: in size
    objects: Mask
    background: Mask
    valid: Mask | None
    source: int


def _choose_crops(folds: Folds, costs: list[Floats], n_threads: int) -> list[_Crop]:
    def cut(index: int, box: Box) -> _Crop:
        window, cost = folds.windows[index], costs[index][box].copy()
        valid = None if window.image.valid is None else window.image.valid[box].copy()
        typical, labels = np.median(np.abs(cost.ravel()[::16])), window.labels[box]
        return _Crop(cost, typical, labels > 0, labels == 0, valid, window.source)

    labels = [window.labels for window in folds.windows]
    boxes = choose_boxes(labels, box_pixels=_CROP_PIXELS, budget=_TOTAL_PIXELS, n_threads=n_threads)
    return map_zipped(cut, *zip(*boxes, strict=True), n_threads=n_threads)


def _error(
    crops: list[_Crop], weight: float, offset: float, spacing: Spacing, n_threads: int
) -> float:
    """One less the mean Dice over training images, softened so that empty ones count gradually."""

    def count(crop: _Crop, threads: int) -> tuple[np.intp, np.intp]:
        """The wrong pixels, and the sum of the true and the found area."""
        (found,) = solve_masks(
            [crop.cost],
            weight,
            offset=offset,
            tol=_TRIAL_TOL,
            spacing=spacing,
            valids=[crop.valid],
            max_iter=_TRIAL_ITERATIONS,
            n_threads=threads,
        )
        area, hits = np.count_nonzero(crop.objects), np.count_nonzero(found & crop.objects)
        extra = np.count_nonzero(found & crop.background)
        return area - hits + extra, area + hits + extra

    sources = np.unique([crop.source for crop in crops], return_inverse=True)[1]
    counts = np.transpose(map_threads(count, crops, n_threads))
    wrong, total = (np.bincount(sources, weights=row) for row in counts)
    return float(np.mean(wrong / (total + _SOFTENING * total.mean())))


def _descend(loss: Callable[[Setting], float]) -> Setting:
    """Compass search. Finer steps are tried only while they can still change the loss."""
    best = (0.0, 0.0)
    for weight_step, offset_step in _STEPS:
        for _ in range(_MAX_MOVES):
            weight, offset = centre = best
            around = [(weight + sign * weight_step, offset) for sign in (-1, 1)]
            around += [(weight, offset + sign * offset_step) for sign in (-1, 1)]
            best = min(centre, *around, key=loss)
            if best == centre:
                break
        if max(map(loss, around)) < loss(best) + _FLAT:
            break
    return best
