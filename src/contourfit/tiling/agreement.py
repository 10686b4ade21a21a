"""What the solver must do alike in every tile, found from a sample of the whole image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from contourfit._typing import Mask
from contourfit.priors import Laplace
from contourfit.priors.pacing import Problem, iterations_for, side_by_side
from contourfit.region.estimator import ProbabilisticContour
from contourfit.solver import Solution, warn_if_unconverged
from contourfit.solver.multipliers import search_multipliers

#: The whole image's gap is a mean over easy and hard parts. A tile whose gap is this many times
#: the tolerance is unlike the sample, and is solved on its own.
_SLACK = 4


@dataclass(frozen=True)
class Agreement:
    n_iter: int
    #: The multipliers of the Laplace prior; 0 under any other.
    offset: float
    weight: float

    @classmethod
    def reach(
        cls, model: ProbabilisticContour, crops: Sequence[Problem], share: float
    ) -> Agreement:
        """Solve crops that hold `share` of the image's pixels, as one problem."""
        sample, offset, weight = side_by_side(crops), 0.0, 0.0
        if isinstance(model.prior_, Laplace):
            offset, weight = _multipliers(model, sample, share)
        n_iter = iterations_for(sample, offset=offset, extra_weight=weight, **_options(model))
        return cls(n_iter, offset, weight)

    def solve(self, model: ProbabilisticContour, tile: Problem, name: str) -> Mask:
        options = _options(model) | {"may_pack": False}  # so a narrow tile has the image's runs
        solve = partial(tile.solve, offset=self.offset, extra_weight=self.weight, **options)
        if self.n_iter:
            shared = solve(min_iter=self.n_iter, max_iter=self.n_iter)
            boundary_term = shared.energy - shared.data - self.offset * shared.area
            if shared.converged or shared.gap <= _SLACK * model.tol * boundary_term:
                return shared.mask
            del shared  # its memory
        solution = solve()
        warn_if_unconverged(solution, name)
        return solution.mask


def _options(model: ProbabilisticContour) -> dict[str, Any]:
    return model._stopping_rule() | {"spacing": tuple(model.spacing_.tolist())}


def _multipliers(model: ProbabilisticContour, sample: Problem, share: float) -> tuple[float, float]:
    """The offset and weight that the penalties on the whole image's area and perimeter come to."""
    assert sample.valid is not None
    options = _options(model)
    count = round(int(np.count_nonzero(sample.valid)) / share)
    unit_spacing, area, perimeter = model.prior_._terms(options["spacing"], count)

    def attempt(offset: float, weight: float) -> Solution:
        changes = {"spacing": unit_spacing, "tol": model.tol / 2}
        trial = sample.solve(offset=offset, extra_weight=weight, **options | changes)
        sums = {name: getattr(trial, name) / share for name in ("data", "area", "perimeter", "gap")}
        arrays: dict[str, Any] = dict.fromkeys(("field", "mask", "cost", "dual"))
        return replace(trial, **sums, **arrays)  # the search keeps every trial

    blend = search_multipliers(attempt, area, perimeter, tol=model.tol).blend
    return blend.offset, blend.weight * options["spacing"][0] / unit_spacing[0]
