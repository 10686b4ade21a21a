"""What more threads give each feature, on large images, on batches and on one small image."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from joblib import cpu_count

import contourfit as cf
from benchmarks.data import noisy_blobs
from benchmarks.harness import print_table, timed, timed_in_turns

_ROUNDS = 40
_PAUSE = 0.02  # seconds; long enough for idle threads to fall asleep


def run(data=None) -> None:
    counts = [2**power for power in range(cpu_count().bit_length())]
    header = ["Work", "One thread, ms", *(f"{n} threads" for n in counts[1:])]
    works = dict(work for works in (solver, region, snake, machine) for work in works())
    calls = [partial(call, n) for call in works.values() for n in counts]
    times = np.reshape(timed_in_turns(calls, _ROUNDS), (len(works), len(counts), _ROUNDS))

    def row(name, own):
        typical = np.median(own[0] / own[1:], axis=1)
        return *cells(name, own.min(axis=1)), *(f"{gain:.2f}×" for gain in typical)

    medians = [f"{n} threads, median round" for n in counts[1:]]
    print_table("Threads", header + medians, map(row, works, times, strict=True))

    jobs = dict(small_jobs())
    rounds = [
        [[after_pause(partial(call, n)) for n in counts] for call in jobs.values()]
        for _ in range(_ROUNDS)
    ]
    print_table(
        "Small jobs, each after a pause",
        header,
        map(cells, jobs, np.median(rounds, 0), strict=True),
    )


def cells(name, times):
    one, *more = times
    return name, f"{1000 * one:.{2 if one < 0.01 else 0}f}", *(f"{one / t:.2f}×" for t in more)


def after_pause(call):
    time.sleep(_PAUSE)
    return timed(call, repeats=1)[1]


def predicting(model, images, method="predict"):
    return lambda n_threads: getattr(model.set_params(n_threads=n_threads), method)(images)


def small_jobs():
    images, masks = cf.datasets.frayed_nuclei(3)
    models = {"Region": cf.ProbabilisticContour(), "Snake": cf.NonparametricSnake()}
    for name, model in models.items():
        model.fit(images, masks)
        for count, side in [(1, 64), (1, 128), (1, 256), (1, 512), (8, 64)]:
            batch, _ = cf.datasets.frayed_nuclei(count, shape=(side, side), random_state=1)
            yield f"{name}, {count} of {side}²", predicting(model, batch)


def solver():
    for shape, name in [((64, 64), "64²"), ((512, 512), "512²"), ((2048, 2048), "2048²")]:
        yield f"`segment_costs`, {name}", solving(noisy_blobs(shape, 1.0)[0], 1.0)
    yield "`segment_costs`, 128³", solving(noisy_blobs((128, 128, 128), 1.0)[0], 0.7)


def solving(cost, weight):
    return lambda n_threads: cf.segment_costs(cost, weight, n_threads=n_threads)


def region():
    images, masks = cf.datasets.frayed_nuclei(5, shape=(512, 512), noise=15)
    model, image = cf.ProbabilisticContour().fit(images, masks), images[0]
    crops = image.reshape(8, 64, 8, 64).swapaxes(1, 2).reshape(-1, 64, 64)
    yield (
        "Region, `fit` on five 512²",
        lambda n_threads: cf.ProbabilisticContour(n_threads=n_threads).fit(images, masks),
    )
    yield "Region, one 64²", predicting(model, crops[0])
    batch, large = np.tile(crops, (8, 1, 1)), np.tile(image, (4, 4))
    yield "Region, 512 of 64²", predicting(model, batch)
    yield "Region, 512²", predicting(model, image)
    yield "Region, 2048²", predicting(model, large)
    yield "Region, three 2048²", predicting(model, [large] * 3)
    yield "Region, eight 1024 × 1344", predicting(model, [large[:1024, :1344]] * 8)
    outside = np.hypot(*np.indices(large.shape) - 1024) > 1000
    yield "Region, 2048², masked", predicting(model, np.ma.masked_array(large, outside))
    yield "`predict_proba`, 2048²", predicting(model, large, "predict_proba")
    yield "`predict_labels`, 512 of 64²", predicting(model, batch, "predict_labels")
    yield "`predict_labels`, 2048²", predicting(model, large, "predict_labels")
    model = cf.ProbabilisticContour(likelihood="gaussian").fit(images, masks)
    yield "Gaussian, 512 of 64²", predicting(model, batch)
    yield "Gaussian, 2048²", predicting(model, large)
    volumes, labels = cf.datasets.frayed_nuclei(1, shape=(80, 80, 80), noise=15)
    model = cf.ProbabilisticContour().fit(list(volumes), list(labels))
    large = [np.tile(volumes[0], (2, 2, 2))]
    yield "Region, 160³", predicting(model, large)
    yield "`predict_labels`, 160³", predicting(model, large, "predict_labels")


def snake():
    guitars = [cf.datasets.guitar(512, random_state=seed) for seed in (1, 2, 3)]
    edge_map, large = (cf.datasets.guitar(2048, edges=edges).image for edges in (True, False))
    small = np.array([cf.datasets.star(random_state=seed).image for seed in range(64)] * 8)
    for kind in ("gradient", "learned"):
        model = cf.NonparametricSnake(edge_map=kind)
        model.fit([guitar.image for guitar in guitars], [guitar.mask for guitar in guitars])
        yield f"Snake, {kind}, one 64²", predicting(model, small[0])
        yield f"Snake, {kind}, 512 of 64²", predicting(model, small)
        yield f"Snake, {kind}, 2048²", predicting(model, large)
    nuclei, masks = cf.datasets.frayed_nuclei(3, shape=(512, 512), noise=15)
    model = cf.NonparametricSnake().fit(nuclei, masks)
    yield "Snake, 2048² of nuclei", predicting(model, np.tile(nuclei[0], (4, 4)))
    yield "`segment_edges`, 2048²", lambda n: cf.segment_edges(edge_map, n_threads=n)
    images, masks = boxed_discs(256)
    yield (
        "Snake, 256 boxes of 64²",
        predicting(cf.NonparametricSnake().fit(images[:12], masks[:12]), images),
    )


def boxed_discs(count):
    """Crops of one disc each, beside a look-alike."""
    rng, grid = np.random.default_rng(0), np.indices((64, 64))
    centres, angles = rng.uniform(28, 36, (count, 2)), rng.uniform(0, 2 * np.pi, count)
    beside = centres + 36 * np.column_stack([np.sin(angles), np.cos(angles)])
    own, other = (
        np.linalg.norm(grid - at[..., None, None], axis=1) < 18 for at in (centres, beside)
    )
    return np.float32((own | other) + rng.normal(0, 0.2, own.shape)), own


def machine():
    """The most that threads can give work that is all arithmetic, or all memory."""
    values = np.random.default_rng(0).random((16, 1 << 19))

    def share(task, n_threads):
        with ThreadPoolExecutor(n_threads) as pool:
            list(pool.map(task, range(16)))

    yield "The machine: sines", partial(share, lambda k: np.sin(values[k], out=values[k]))

    def fill(n_threads):
        parts = np.empty((16, 1 << 22), np.uint8)
        share(lambda k: parts[k].fill(1), n_threads)

    yield "The machine: filling 64 MB of new memory", fill
