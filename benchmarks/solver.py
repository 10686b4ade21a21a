"""`segment_costs` beside a graph cut, on noisy blobs."""

from functools import partial
from statistics import geometric_mean

import maxflow
import numpy as np

import contourfit as cf
from benchmarks.data import noisy_blobs
from benchmarks.harness import give_back_memory, peak_memory, print_table, timed
from contourfit import solver

SHAPES = [(512, 512), (2048, 2048), (128, 128, 128)]
SCALING_SHAPES = [(n, n) for n in (57, 181, 573, 1811, 5727)]
# 64³ to 138³ is the worst pair: 64³ has no padding, and its wave just fits a core's own cache.
SCALING_SHAPES += [(n,) * 3 for n in (60, 128, 276, 64, 138)]
SCALING_SHAPES += [(20_000, 20), (3, 1024, 1024), (1024, 1024, 3)]  # narrow or thin
NOISES = [0.25, 0.5, 1.0, 2.0]  # standard deviations, in units of the contrast
WEIGHTS = [0.35, 0.5, 0.7, 1.0, 1.4]  # in units of the noise
TUNING_SHAPES = {2: (384, 384), 3: (48, 48, 48)}


def run(data):
    compare_with_graph_cut()
    measure_scaling()
    measure_inner_loop()


def graph_cut(cost, weight):
    """Return the mask, and the seconds that `maxflow()` alone took."""
    graph = maxflow.GraphFloat(cost.size, cost.ndim * cost.size)
    nodes = graph.add_grid_nodes(cost.shape)
    forward = maxflow.vonNeumann_structure(cost.ndim, directed=True)
    graph.add_grid_edges(nodes, weight, forward, symmetric=True)
    graph.add_grid_tedges(nodes, cost, 0)
    _, seconds = timed(graph.maxflow, repeats=1)
    return graph.get_grid_segments(nodes), seconds


def best_weight(segment, ndim, noise):
    """Tune on another image, since the two tools measure a boundary's length differently."""
    cost, truth = noisy_blobs(TUNING_SHAPES[ndim], noise, seed=1)
    return noise * max(WEIGHTS, key=lambda w: cf.metrics.dice(truth, segment(cost, w * noise)))


def compare_with_graph_cut():
    ratios = []

    def rows():
        for shape in SHAPES:
            for noise in NOISES:
                cost, truth = noisy_blobs(shape, noise)
                repeats = 3 if cost.size < 1e6 else 1
                weight = best_weight(lambda *a: graph_cut(*a)[0], cost.ndim, noise)
                cuts = [timed(partial(graph_cut, cost, weight), repeats=1) for _ in range(repeats)]
                (cut, flow_time), cut_time = min(cuts, key=lambda pair: pair[1])
                weight = best_weight(lambda *a: cf.segment_costs(*a).mask, cost.ndim, noise)
                ours = partial(cf.segment_costs, cost, weight)
                _, one_thread = timed(partial(ours, n_threads=1), repeats=5 * repeats)
                result, seconds = timed(partial(ours, n_threads=2), repeats=5 * repeats)
                ratios.append(cut_time / seconds)
                yield (
                    name(shape),
                    f"{noise:g}",
                    *(f"{cf.metrics.dice(truth, mask):.4f}" for mask in (result.mask, cut)),
                    *(f"{1e3 * time:.1f}" for time in (seconds, cut_time)),
                    *(f"{time / seconds:.1f}×" for time in (cut_time, flow_time)),
                    f"{one_thread / seconds:.2f}×",
                )
        yield "geometric mean", *[None] * 5, f"{geometric_mean(ratios):.1f}×", None, None

    header = ["Size", "Noise", "Dice", "Its Dice", "ms", "Its ms"]
    header += ["Ahead", "Ahead of `maxflow()`", "Over one thread"]
    print_table("segment_costs on two threads, beside PyMaxflow", header, rows())


def measure_scaling():
    costs = [noisy_blobs(shape, 1.0)[0] for shape in SCALING_SHAPES]
    calls = [partial(cf.segment_costs, cost, 1.0 if cost.ndim == 2 else 0.7) for cost in costs]

    def seconds(call, n_threads):
        """A first call, which must get its memory from the system, and the best of the next."""
        give_back_memory()
        return [timed(partial(call, n_threads=n_threads), repeats=k)[1] for k in (1, 3)]

    # The sizes take turns, so that each meets the same moods of the machine.
    rounds = [[seconds(call, 1) + seconds(call, 2) for call in calls] for _ in range(15)]

    def rows():
        for cost, call, times in zip(costs, calls, np.min(rounds, axis=0), strict=True):
            extra = 1e6 * peak_memory(call) / cost.size - 5  # less the field and the mask
            nanoseconds = (f"{1e9 * time / cost.size:.1f}" for time in times)
            yield name(cost.shape), *nanoseconds, f"{extra:.1f}" if cost.size > 1e5 else None

    header = ["Size", "One thread, first call", "Later calls", "Two threads, first", "Later"]
    print_table(
        "segment_costs by size at noise 1, in ns per pixel",
        [*header, "Bytes per pixel beyond the output"],
        rows(),
    )


def measure_inner_loop():
    """Time iterations that skip nothing, and the same amount of plain copying."""
    rng = np.random.default_rng(0)

    def rows():
        for shape in SHAPES:
            cost = rng.standard_normal(shape, np.float32)  # no run settles this early
            solve = partial(solver.solve, cost, 10.0, spacing=(1.0,) * cost.ndim, tol=0)
            short, long = (timed(partial(solve, max_iter=n))[1] for n in (6, 27))
            # An iteration reads the cost, u and p, and writes u and p.
            source = np.ones((3 + 2 * cost.ndim) * cost.size // 2, np.float32)
            _, copying = timed(partial(np.copyto, source.copy(), source))
            yield (
                name(shape),
                *(f"{1e9 * t / cost.size:.2f}" for t in ((long - short) / 21, copying)),
            )

    header = ["Size", "ns per pixel and iteration", "ns to move its bytes once"]
    print_table("The solver's inner loop on one thread", header, rows())


def name(shape):
    if len(set(shape)) > 1:
        return " × ".join(map(str, shape))
    return f"{shape[0]}{'²' if len(shape) == 2 else '³'}"
