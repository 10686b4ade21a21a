"""The snake's speed beside its peers, and as images grow."""

import math
from functools import partial

import numpy as np

import contourfit as cf
from benchmarks.data import Split
from benchmarks.harness import peak_memory, print_table, timed, timed_in_turns
from benchmarks.snake_peers import Peer, active_contour, itk_geodesic
from contourfit.metrics import dice

_TRAVELS = (1.5, 2.0, 2.25, 2.5, 2.75, 3.0, 4.0)
_GEODESIC_GRIDS = {  # by size; at 2048² each trial takes a third of a minute
    512: {"sigma": [1.5, 3], "threshold": [0.25, 0.4, 0.6], "propagation": [1, 3], "travel": [4]},
    2048: {"sigma": [6, 12], "threshold": [0.25], "propagation": [1], "travel": [2.5]},
}


def run() -> None:
    guitars = [cf.datasets.guitar(512, random_state=seed) for seed in (1, 2, 3)]
    train = Split([g.image for g in guitars], [g.mask for g in guitars])
    snakes = {
        kind: cf.NonparametricSnake(edge_map=kind).fit(*train) for kind in ("auto", "learned")
    }
    print_table(
        "Snake: a noisy guitar",
        ["Size", "Peer", "Its Dice", "Its ms", "Our edge map", "Dice", "ms", "Ratio"],
        against_peers(snakes),
    )
    print_table(
        "Snake: one step of the kernel sums",
        ["Size", "Samples", "Points", "NumPy ms", "Ours ms", "Ratio"],
        kernel_sums(),
    )
    print_table(
        "Snake: ten times the pixels (648² to 2048²)",
        ["Edge map", "ms", "ms", "Ratio", "MB", "MB", "Ratio"],
        scaling(),
    )


def tuned_geodesic(case):
    """Tune on the very image that is timed, then stop as soon as the best Dice is reached."""
    peer = Peer(partial(itk_geodesic, start=1.1), _GEODESIC_GRIDS[len(case.image)])
    geodesic = peer.tuned(Split([case.image], [case.mask]))
    best = dice(case.mask, geodesic(case.image))
    shorter = (partial(geodesic, travel=travel) for travel in _TRAVELS)
    return next(each for each in shorter if dice(case.mask, each(case.image)) > best - 2e-3)


def tuned_active_contour(case):
    grid = {"start": [1.0], "sigma": [2, 4], "alpha": [0.01, 0.1], "beta": [0.1, 2]}
    peer = Peer(partial(active_contour, max_num_iter=2500), grid)
    return peer.tuned(Split([case.image], [case.mask]))


def against_peers(snakes):
    for size, name, tuned in [
        (512, "`active_contour`", tuned_active_contour),
        (512, "SimpleITK geodesic", tuned_geodesic),
        (2048, "SimpleITK geodesic", tuned_geodesic),
    ]:
        case = cf.datasets.guitar(size)
        peer = tuned(case)
        theirs, their_time = timed(partial(peer, case.image), repeats=1 + (size < 1000))
        for kind, model in snakes.items():
            ours, time = timed(partial(model.predict, case.image), repeats=7)
            yield (
                *(f"{size}²", name, dice(case.mask, theirs), _ms(their_time)),
                *(kind, dice(case.mask, ours), _ms(time), f"{their_time / time:.0f}×"),
            )


def kernel_sums():
    for size in (512, 2048):
        edge_map = cf.datasets.guitar(size, edges=True).image
        density, points = cf.EdgeDensity(edge_map), cf.segment_edges(edge_map).contours[0] + 0.5
        theirs, their_time = timed(partial(_direct_step, density, points), repeats=2)
        ours, time = timed(partial(density.project, points, max_iter=1), repeats=20)
        assert np.abs(ours - theirs).max() < 1e-3
        yield (
            *(f"{size}²", len(density.points), len(points)),
            *(_ms(their_time), _ms(time), f"{their_time / time:.0f}×"),
        )


def _direct_step(density, points):
    """Equation (10) over the edge samples, in blocks that fit the cache."""
    (rows, cols), variances = density.points.T.copy(), density.bandwidths**2
    rates, heights = -0.5 / variances, density.weights / variances**2
    steps = []
    for block in np.array_split(points, math.ceil(len(points) * len(rows) / 30_000)):
        terms = heights * np.exp(rates * ((block[:, :1] - rows) ** 2 + (block[:, 1:] - cols) ** 2))
        steps.append(terms @ density.points / terms.sum(axis=1, keepdims=True))
    return np.vstack(steps)


def scaling():
    rng = np.random.default_rng(0)
    maps = {
        "Guitar": lambda size: cf.datasets.guitar(size, edges=True).image,
        "5% clutter": lambda size: rng.random((size, size)) < 0.05,
        "30% clutter": lambda size: rng.random((size, size)) < 0.3,
        "Cells of 12 px": lambda size: (np.indices((size, size)) % 12 == 0).any(axis=0),
    }
    for name, draw in maps.items():
        calls = [partial(cf.segment_edges, draw(size)) for size in (648, 2048)]
        small, large = map(min, timed_in_turns(calls, 10))
        less, more = map(peak_memory, calls)
        yield (
            *(name, _ms(small), _ms(large), f"{large / small:.1f}×"),
            *(f"{less:.1f}", f"{more:.1f}", f"{more / less:.1f}×"),
        )


def _ms(seconds):
    return f"{1000 * seconds:.{2 if seconds < 0.01 else 0}f}"
