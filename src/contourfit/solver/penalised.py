"""Minimises the data term plus penalties on the area and the perimeter, over 0 <= u <= 1."""

from dataclasses import replace
from functools import partial

import numpy as np

from contourfit._typing import Callback, Floats, Labels, Mask, Spacing
from contourfit.solver.multipliers import Penalty, penalised_energy, search_multipliers
from contourfit.solver.total_variation import DEFAULT_MAX_ITER, DEFAULT_TOL, Solution, solve

#: Where a blended field may be cut. Ties go to the first.
LEVELS = (0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8, 0.1, 0.9, 0.01, 0.99)

_LEFT_AFTER_A_TRIAL = 0.8  # for progress; how many trials it takes is not known beforehand


def solve_with_penalties(
    cost: Floats,
    area: Penalty,
    perimeter: Penalty,
    *,
    spacing: Spacing,
    valid: Mask | None = None,
    seeds: Labels | None = None,
    start: Solution | Floats | None = None,
    tol: float = DEFAULT_TOL,
    max_iter: int = DEFAULT_MAX_ITER,
    n_threads: int = 1,
    callback: Callback | None = None,
) -> Solution:
    """Minimise `<u, cost> + area(A(u)) + perimeter(max(P(u), perimeter.mean))`.

    All three sums are in the units of `spacing`, as in `solve`. `max_iter` and `n_iter` count the
    iterations of all the plain problems that this solves on the way.
    """
    solve_plain = partial(
        solve, cost, spacing=spacing, valid=valid, seeds=seeds, n_threads=n_threads
    )
    trials: list[Solution] = []

    def report(fraction: float) -> bool | None:
        assert callback is not None
        return callback(1 - _LEFT_AFTER_A_TRIAL ** (len(trials) + fraction))

    def attempt(offset: float, weight: float) -> Solution:
        nonlocal start
        trial = solve_plain(
            weight,
            offset=offset,
            start=start,
            tol=tol / 2,
            max_iter=max_iter - sum(trial.n_iter for trial in trials),
            callback=None if callback is None else report,
        )
        if weight:
            start = trial
        trials.append(replace(trial, cost=None, dual=None))
        return trials[-1]

    def assess(field: Floats | Mask) -> Solution:
        terms = solve_plain(1.0, start=np.asarray(field, np.float32), max_iter=0)
        return replace(terms, energy=penalised_energy(terms, area, perimeter), cost=None, dual=None)

    search = search_multipliers(attempt, area, perimeter, tol=tol)
    parts = zip(search.blend.shares.tolist(), trials, strict=True)
    fields = [share * trial.field for share, trial in parts if share]
    best = assess(sum(fields[1:], fields[0]))
    if len(fields) > 1:  # a penalty holds the field between 0 and 1, so 1/2 is no special level
        cuts = (assess(best.field > level) for level in LEVELS)
        best = replace(best, mask=min(cuts, key=lambda cut: cut.energy).mask)
    cancelled = any(trial.cancelled for trial in trials) or bool(callback and callback(1.0))
    return replace(
        best,
        gap=max(best.energy - search.lower_bound, 0.0),
        n_iter=sum(trial.n_iter for trial in trials),
        converged=search.converged and not cancelled,
        cancelled=cancelled,
    )
