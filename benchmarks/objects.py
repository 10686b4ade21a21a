"""Objects: their score and speed beside a forest with a watershed, outlines, and scaling."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import numpy as np
from joblib import cpu_count
from scipy import ndimage
from skimage.measure import perimeter, perimeter_crofton
from skimage.segmentation import watershed

import contourfit as cf
from benchmarks.data import OBJECT_SETS
from benchmarks.forest import Forest
from benchmarks.harness import peak_memory, print_table, timed, timed_in_turns
from contourfit.metrics import object_score
from contourfit.objects import find_contours, measure, split_at_necks


def run(data):
    print_table(
        "Object score, and time of `predict_labels` in ns per pixel",
        ["Set", "Score", "From binary masks", "Forest + watershed", "Time", "Peer's time", "Ratio"],
        (compare(name, *sets) for name, sets in data.whole(OBJECT_SETS).items()),
    )
    print_table(
        "Largest error on 20 noisy discs, in %",
        ["Radius", "Area", "Perimeter", "scikit-image's `perimeter`", "`perimeter_crofton`"],
        map(disc_errors, (10, 15, 30, 50, 100)),
    )
    print_table(
        "Seconds (and peak MB) by the number of objects in one image",
        ["Step", "1,000", "10,000", "100,000"],
        scaling(),
    )


def compare(name, train, test):
    model = cf.ProbabilisticContour().fit(*train)
    found, seconds = timed(partial(model.predict_labels, test.images))
    binary = cf.ProbabilisticContour().fit(train.images, [mask > 0 for mask in train.masks])
    peers = [forest_with_watershed(train, test, rescale) for rescale in (False, True)]
    peer_score, peer_seconds = max(s for s, _ in peers), min(t for _, t in peers)
    per_pixel = 1e9 / sum(mask.size for mask in test.masks)
    return [
        name,
        mean_score(test.masks, found),
        cf.metrics.object_scorer(binary, *test),
        peer_score,
        round(seconds * per_pixel),
        round(peer_seconds * per_pixel),
        f"{peer_seconds / seconds:.0f}×",
    ]


def mean_score(truths, found):
    return float(np.mean(list(map(object_score, truths, found, strict=True))))


def forest_with_watershed(train, test, rescale):
    """Return the peer's score and time, with the watershed tuned on the training images."""
    forest = Forest(rescale).fit(*train)
    masks = forest.predict(train.images)
    radius = np.median(np.hstack([measure(m)["equivalent_diameter_area"] for m in train.masks])) / 2
    least_sizes = np.pi * radius**2 * np.array([0.02, 0.05, 0.1, 0.2])
    scores = {}
    with ThreadPoolExecutor(cpu_count()) as pool:

        def split(masks, blur, reach):
            return list(pool.map(partial(distance_watershed, blur=blur, reach=reach), masks))

        for blur, reach in product(radius / np.array([16, 8, 4]), radius * np.array([0.3, 0.6, 1])):
            pieces = split(masks, blur, reach)
            for size in least_sizes:
                scores[blur, reach, size] = mean_score(train.masks, without_small(pieces, size))
        blur, reach, size = max(scores, key=scores.get)
        found, seconds = timed(
            lambda: without_small(split(forest.predict(test.images), blur, reach), size), repeats=1
        )
    return mean_score(test.masks, found), seconds


def distance_watershed(mask, blur, reach):
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask), blur) * mask
    peaks = mask & (depth == ndimage.maximum_filter(depth, 2 * int(reach) + 1))
    return watershed(-depth, ndimage.label(peaks, np.ones((3, 3)))[0], mask=mask)


def without_small(label_images, size):
    return [labels * (np.bincount(labels.ravel()) >= size)[labels] for labels in label_images]


def disc_errors(radius):
    rng, size = np.random.default_rng(radius), 2 * radius + 40
    centres = size / 2 + rng.random((23, 2, 1, 1))
    depths = radius - np.linalg.norm(np.indices((size, size)) - centres, axis=1)
    images = np.clip(depths + 0.5, 0, 1) + rng.normal(0, 0.05, depths.shape)
    model = cf.ProbabilisticContour().fit(images[:3], depths[:3] > 0)
    found = []
    for result in map(model.segment, images[3:]):
        table, mask = result.measure(), result.mask
        found.append(
            [*table["area"], *table["perimeter"], perimeter(mask), perimeter_crofton(mask)]
        )
    exact = [np.pi * radius**2] + [2 * np.pi * radius] * 3
    return [radius, *(f"{100 * e:.2f}" for e in np.abs(np.divide(found, exact) - 1).max(axis=0))]


def disc_pairs(count):
    """An image of `count` discs that overlap in pairs, and its large, sparse labels."""
    rows, cols = np.ogrid[:16, :24]
    pair = np.where(cols < 12, 1, 2) * (np.hypot(rows - 7.5, abs(cols - 11.5) - 4.5) < 5.5)
    across = next(n for n in range(int(np.sqrt(count / 3)), count) if count // 2 % n == 0)
    numbers = np.arange(count // 2).reshape(-1, across)
    labels = (2 * np.kron(numbers, pair > 0) + np.tile(pair, numbers.shape)) * 1_000_000_007
    noise = np.random.default_rng(0).standard_normal(labels.shape, np.float32)
    return (labels > 0) + noise / 10, labels


def scaling():
    cases = [disc_pairs(count) for count in (1_000, 10_000, 100_000)]
    model = cf.ProbabilisticContour().fit(*cases[0])
    steps = {
        "`predict_labels`": lambda image, labels: model.predict_labels(image),
        "`split_at_necks`": lambda image, labels: split_at_necks(labels),
        "`find_contours`": lambda image, labels: find_contours(labels),
        "`measure`": lambda image, labels: measure(labels, image),
        "`object_score`": lambda image, labels: object_score(labels, labels[::-1]),
    }
    for name, step in steps.items():
        calls = [partial(step, *case) for case in cases]
        pairs = zip(map(min, timed_in_turns(calls, 5)), map(peak_memory, calls), strict=True)
        yield [name, *(f"{seconds:.4f} ({memory:.0f})" for seconds, memory in pairs)]
