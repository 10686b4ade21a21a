"""Minimises `<u, cost + offset> + weight * P(u)` over 0 <= u <= 1."""

import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from contourfit._core.primal_dual import solve_arrays, solve_for_masks
from contourfit._typing import Callback, Floats, Labels, Mask, Spacing

DEFAULT_TOL = 0.03
DEFAULT_MAX_ITER = 5000


@dataclass(eq=False, kw_only=True, slots=True)
class Solution:
    """A relaxed segmentation, whose energy is at most `gap` above the optimum."""

    field: Floats
    mask: Mask
    energy: float
    gap: float
    data: float  #: <field, cost>, without the offset
    area: float
    perimeter: float  #: of `field`; under per-pixel weights, in units of their mean
    n_iter: int
    converged: bool
    cancelled: bool
    # These two share one block of about 12 bytes per pixel, or 16 in 3-D.
    cost: Floats | None  #: a strided copy of cost + offset, which the caller cannot overwrite
    dual: Floats | None  #: in the core's own layout, from which to resume


def solve(
    cost: Floats,
    weight: float | Floats,
    *,
    spacing: Spacing,
    offset: float = 0.0,
    valid: Mask | None = None,
    seeds: Labels | None = None,
    start: Solution | Floats | None = None,
    tol: float = DEFAULT_TOL,
    min_iter: int = 0,
    max_iter: int = DEFAULT_MAX_ITER,
    n_threads: int = 1,
    callback: Callback | None = None,
    may_pack: bool = True,
) -> Solution:
    """Iterate until the gap is at most `tol` times the boundary term, and `min_iter` is done.

    The arrays are checked, C-contiguous and of one shape. An earlier `Solution` is a far better
    `start` than its field alone, as it also holds the dual variable. Unless the core `may_pack`
    narrow rows end to end, the runs of pixels that rest together start at every 16th column.
    """
    weights = None
    if isinstance(weight, np.ndarray):
        weights = weight if valid is None else weight * valid
        count = weight.size if valid is None else np.count_nonzero(valid)
        weight = float(weights.sum(dtype=float)) / max(int(count), 1)
    field, dual = (start.field, start.dual) if isinstance(start, Solution) else (start, None)
    result = solve_arrays(
        cost,
        weight,
        offset=offset,
        weights=weights,
        spacing=spacing,
        valid=valid,
        seeds=seeds,
        start=field,
        start_dual=dual,
        tol=tol,
        min_iter=min_iter,
        max_iter=min(max_iter, sys.maxsize),
        n_threads=n_threads,
        callback=callback,
        may_pack=may_pack,
    )
    energy = result["data"] + offset * result["area"] + weight * result["perimeter"]
    return Solution(energy=energy, **result)


def solve_masks(
    costs: list[Floats],
    weight: float,
    *,
    spacing: Spacing,
    valids: list[Mask | None],
    names: Sequence[str] = (),
    offset: float = 0.0,
    tol: float = DEFAULT_TOL,
    min_iter: int = 0,
    max_iter: int = DEFAULT_MAX_ITER,
    n_threads: int = 1,
) -> list[Mask]:
    """The masks that `solve` gives some problems. Warns of named ones that are unconverged.

    One call of the core serves all, so that other threads have the GIL for long, and it writes
    nothing but the masks.
    """
    masks, results = solve_for_masks(
        costs,
        weight,
        offset=offset,
        spacing=spacing,
        valids=valids,
        tol=tol,
        min_iter=min_iter,
        max_iter=min(max_iter, sys.maxsize),
        n_threads=n_threads,
    )
    for name, result in zip(names, results, strict=False):
        if not result["converged"]:
            _warn(name, result["n_iter"], result["gap"])
    return masks


def perimeter(field: Floats | Mask, spacing: Spacing, valid: Mask | None = None) -> float:
    """P(u) as the energy measures it, which leaves out the frame and the rim of `valid`."""
    start = np.ascontiguousarray(field, np.float32)
    return solve(start, 1.0, spacing=spacing, valid=valid, start=start, max_iter=0).perimeter


def warn_if_unconverged(solution: Solution, name: str = "the image") -> None:
    """Warn if the solver ran out of iterations. A cancelled call is no surprise to its caller."""
    if not (solution.converged or solution.cancelled):
        _warn(name, solution.n_iter, solution.gap)


def _warn(name: str, n_iter: int, gap: float) -> None:
    from sklearn.exceptions import ConvergenceWarning  # slow to import, and rarely needed

    warnings.warn(
        f"the solver did not converge on {name} in {n_iter} iterations: the duality gap "
        f"is still {gap:.3g}. Raise max_iter or tol.",
        ConvergenceWarning,
        stacklevel=4,
    )
