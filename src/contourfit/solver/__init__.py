"""The convex region problem, on checked arrays."""

from contourfit.solver.multipliers import Penalty
from contourfit.solver.penalised import solve_with_penalties
from contourfit.solver.total_variation import (
    DEFAULT_MAX_ITER,
    DEFAULT_TOL,
    Solution,
    perimeter,
    solve,
    solve_masks,
    warn_if_unconverged,
)

__all__ = [
    "DEFAULT_MAX_ITER",
    "DEFAULT_TOL",
    "Penalty",
    "Solution",
    "perimeter",
    "solve",
    "solve_masks",
    "solve_with_penalties",
    "warn_if_unconverged",
]
