"""The snake's accuracy beside tuned classical snakes and two controls, and then its speed."""

from dataclasses import replace
from functools import partial
from itertools import cycle, islice, product

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage import filters

import contourfit as cf
from benchmarks import snake_speed
from benchmarks.data import BOXED_SETS, Data, DataSet, Split
from benchmarks.harness import print_table, timed
from benchmarks.snake_peers import PEERS, Peer, mean_dice
from contourfit.metrics import dice

_MARGINS = ((0.05, 0.15), (0.2, 0.5), (0.6, 1.0))
_N_BOXES = 100


def run(data: Data) -> None:
    accuracy(data)
    snake_speed.run()


def accuracy(data: Data) -> None:
    controls = ["Learned map, no snake", "Rays once, unsmoothed"]
    print_table(
        "Snake: one object in a box (Dice)",
        ["Set", *PEERS, *controls, "Gradient snake", "Snake", "Fit, s", "ms per box"],
        (boxed(name, sets) for name, sets in data.boxed().items()),
    )
    print_table(
        "Snake: damaged outlines (Dice)", ["Set", *PEERS, "Not fitted", "Snake"], outlines(data)
    )
    print_table(
        "Snake: fitted on whole frames (Dice)",
        [
            "Set",
            "Tuned threshold",
            "Snake",
            *(f"Box, margins {a:.0%}–{b:.0%}" for a, b in _MARGINS),
        ],
        (whole(*item) for item in data.whole(BOXED_SETS).items()),
    )
    if data.folder is not None:
        print_table(
            "Snake: boxes at full resolution",
            ["Set", "Dice"],
            (full_resolution(data, *item) for item in data.whole(BOXED_SETS).items()),
        )
        print_table(
            "Snake: `segment_edges` on each shape's edge maps",
            ["Shape", "Dice", "Median distance, px"],
            precision(data),
        )
    print_table(
        "Snake: 100 frames beside a look-alike", ["Edge map", "Last Dice", "Lowest"], film()
    )


def peer_scores(name: str, sets: DataSet) -> list[float]:
    return [mean_dice(peer.tuned(sets.train), sets.test) for peer in PEERS.values()]


def boxed(name, sets):
    train, test = sets
    snake, fit_time = timed(partial(cf.NonparametricSnake().fit, *train), repeats=1)
    predict_time = timed(partial(snake.predict, test.images))[1] / len(test.images)
    score, once = snake.score(*test), None
    if box := snake.edge_maps_.box:
        first = replace(box, stages=box.stages[:1], stiffness=0.0)
        snake.edge_maps_ = replace(snake.edge_maps_, box=first)
        once = snake.score(*test)
    thresholded = partial(_central_part, cf.likelihoods.Texture(position=True).fit(*train))
    return (
        *(name, *peer_scores(name, sets), mean_dice(thresholded, test), once),
        cf.NonparametricSnake(edge_map="gradient").fit(*train).score(*test),
        *(score, f"{fit_time:.1f}", f"{1000 * predict_time:.1f}"),
    )


def _central_part(likelihood, image):
    parts = ndimage.label(likelihood.cost(image) < 0)[0]
    middle = parts[tuple(slice(n // 3, n - n // 3) for n in parts.shape)]
    return ndimage.binary_fill_holes(
        parts == 1 + np.bincount(middle.ravel(), minlength=2)[1:].argmax()
    )


def outlines(data):
    def pooled(kind, seeds):
        splits = data.shapes(kind, seeds).values()
        return Split(*(sum(part, []) for part in zip(*splits, strict=True)))  # noqa: RUF017

    sets = {k: DataSet(pooled(k, [0]), pooled(k, range(100, 110))) for k in ("edges", "grey")}
    if data.folder is not None:
        sets |= data.whole(["silhouettes"])
    for name, (train, test) in sets.items():
        unfitted = mean_dice(lambda image: cf.NonparametricSnake().segment(image).mask, test)
        fitted = cf.NonparametricSnake().fit(*train).score(*test)
        yield name, *peer_scores(name, sets[name]), unfitted, fitted


def whole(name, sets):
    train, test = sets
    snake = cf.NonparametricSnake().fit(*train)
    grid = {"sigma": [0, 1, 2, 4], "rule": ["otsu", "li", "triangle"], "sign": [1, -1]}
    threshold = (
        mean_dice(Peer(_threshold, grid).tuned(train), test) if name != "ultrasound" else None
    )
    scores = [_boxed_dice(snake, test, margins) for margins in _MARGINS]
    return name, threshold, snake.score(*test), *scores


def _threshold(image, sigma, rule, sign):
    grey = ndimage.gaussian_filter(sign * np.atleast_3d(image).mean(axis=2), sigma)
    return grey > getattr(filters, f"threshold_{rule}")(grey[::2, ::2])


def _boxed_dice(snake, test, margins):
    """The same objects, all clear of the frame, are boxed at every looseness."""
    rng, scores = np.random.default_rng(0), []
    for image, labels in islice(cycle(zip(*test, strict=True)), _N_BOXES):
        extents = {
            value: np.array([[part.start for part in box], [part.stop for part in box]])
            for value, box in enumerate(ndimage.find_objects(labels.astype(int)), 1)
            if box
            and all(
                3 < p.start <= p.stop - 8 < n - 11 for p, n in zip(box, labels.shape, strict=True)
            )
        }
        if extents:
            value = rng.choice(list(extents))
            gaps = (2 + rng.uniform(*margins, (2, 2)) * np.diff(extents[value], axis=0)).astype(int)
            box = (extents[value] + gaps * [[-1], [1]]).ravel()
            scores.append(dice(labels == value, snake.segment(image, box=box).mask))
    return float(np.mean(scores))


def full_resolution(data, name, sets):
    crop = partial(data.cases("real").boxed, longest=None)
    return name, cf.NonparametricSnake().fit(*crop(*sets.train, 12)).score(*crop(*sets.test, 40))


def precision(data):
    shapes = data.cases("shapes")
    scores, distances = {name: [] for name in shapes.SHAPES}, {name: [] for name in shapes.SHAPES}
    for name, seed in product(shapes.SHAPES, range(100, 110)):
        case = shapes.make_case(name, "edges", seed)
        result = cf.segment_edges(case.image)
        exact = KDTree(np.vstack([shapes.resample(outline, 0.01) for outline in case.contours]))
        for group in (name, "all"):
            scores.setdefault(group, []).append(dice(case.mask, result.mask))
            distances.setdefault(group, []).extend(exact.query(np.vstack(result.contours))[0])
    for name in scores:
        yield name, float(np.mean(scores[name])), float(np.median(distances[name]))


def film():
    """Two lobed, pulsing cells that drift side by side and at times touch."""
    rng, (rows, cols) = np.random.default_rng(0), np.indices((160, 200))

    def cell(centre, phase):
        down, right = rows - centre[0], cols - centre[1]
        radius = 20 + 3 * np.sin(phase / 6) * np.cos(3 * np.arctan2(down, right) + phase / 15)
        return np.hypot(down, right) < radius

    frames, own, both = [], [], []
    for time in range(100):
        centre = np.array([80 + 35 * np.sin(time / 11), 70 + 30 * np.sin(time / 17)])
        own.append(cell(centre, time))
        both.append(
            own[-1]
            + 2 * (cell(centre + np.array([0, 45 + 6 * np.cos(time / 8)]), time + 9) & ~own[-1])
        )
        frames.append(
            ndimage.gaussian_filter(1.0 * (both[-1] > 0), 0.7) + rng.normal(0, 0.2, rows.shape)
        )
    snakes = {
        "not fitted": cf.NonparametricSnake(),
        "fitted on both cells": cf.NonparametricSnake().fit(frames[::40], both[::40]),
        "fitted on one cell": cf.NonparametricSnake().fit(frames[::40], own[::40]),
    }
    for name, snake in snakes.items():
        results = snake.track(frames, init=[[55, 70], [80, 92], [105, 70], [80, 45]])
        scores = [dice(mask, result.mask) for mask, result in zip(own, results, strict=True)]
        yield name, scores[-1], min(scores)
