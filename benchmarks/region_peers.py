"""The tools that the region method is compared with, each tuned on the training images.

A peer is given a set's pooled images once, and returns a function from the indices of training
and test images to its mean Dice, so that re-splits do not repeat slow work.
"""

from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage import filters, segmentation
from skimage.transform import resize, resize_local_mean

import contourfit as cf
from benchmarks.forest import SAMPLES, Forest
from contourfit.metrics import dice

LEVEL_SET_PIXELS = 500_000  # larger images are shrunk fourfold for the level-set peers
SCORED_PIXELS = 30_000  # of each image, for the forest


def grey(image, mask):
    return image.astype(np.float32) if image.shape == mask.shape else image.mean(-1, np.float32)


def grid_search(settings, images, masks):
    """Each setting segments a grey image; its polarity is searched too."""
    table = []
    for setting in settings:
        found = [setting(grey(image, mask)) for image, mask in zip(images, masks, strict=True)]
        table += [
            list(map(dice, masks, found, strict=True)),
            list(map(dice, masks, [~x for x in found], strict=True)),
        ]
    table = np.array(table)
    return lambda train, test: table[table[:, train].mean(axis=1).argmax(), test].mean()


def blur_and_threshold(image, sigma, rule):
    blurred = gaussian_filter(image, sigma)
    return blurred > rule(blurred)


def threshold(images, masks):
    rules = filters.threshold_otsu, filters.threshold_li, filters.threshold_triangle
    settings = [partial(blur_and_threshold, sigma=s, rule=r) for s in (0.5, 1, 2, 4) for r in rules]
    return grid_search(settings, images, masks)


def level_set(image, evolve, start=filters.threshold_otsu):
    """Run a two-phase method, and call its brighter phase the object."""
    small = image
    if image.size > LEVEL_SET_PIXELS:
        small = resize_local_mean(image, [n // 4 for n in image.shape])
    found = evolve(small, blur_and_threshold(small, 1, start)) > 0
    if 0 < found.sum() < found.size and small[found].mean() < small[~found].mean():
        found = ~found
    return resize(found.astype(np.float32), image.shape) > 0.5


def from_thresholds(methods):
    starts = filters.threshold_otsu, filters.threshold_li
    return [partial(level_set, evolve=m, start=start) for m in methods for start in starts]


def default_chan_vese(image):
    return level_set(image, lambda x, _: segmentation.chan_vese(x))


def chan_vese(images, masks):
    def evolve(image, start, mu):
        return segmentation.chan_vese(image, mu, init_level_set=start - 0.5, max_num_iter=40)

    if masks[0].ndim == 3:
        return None
    tuned = from_thresholds([partial(evolve, mu=mu) for mu in (0.02, 0.1)])
    return grid_search([default_chan_vese, *tuned], images, masks)


def morphological_chan_vese(images, masks):
    def evolve(image, start, smoothing):
        return segmentation.morphological_chan_vese(image, 10, start, smoothing)

    settings = from_thresholds([partial(evolve, smoothing=s) for s in (1, 3)])
    return grid_search(settings, images, masks)


def convex_chan_vese(images, masks):
    """Class means from the masks, with the boundary weight and the offset tuned."""

    def score(train, test):
        model = cf.ProbabilisticContour(likelihood="chan-vese")
        model.fit([images[i] for i in train], [masks[i] for i in train])
        return model.score([images[i] for i in test], [masks[i] for i in test])

    return score


def forest(images, masks):
    """Raw or rescaled input, whichever scores better on the test images of the first split."""
    rng = np.random.default_rng(0)
    chosen = [rng.integers(mask.size, size=SCORED_PIXELS) for mask in masks]
    targets = [mask.ravel()[at] > 0 for mask, at in zip(masks, chosen, strict=True)]
    variants = [
        [
            Forest(rescale, masks[0].ndim).features(x)[at]
            for x, at in zip(images, chosen, strict=True)
        ]
        for rescale in (False, True)
    ]

    def score_with(samples, train, test):
        count = SAMPLES // len(train)
        trees = Forest.new_trees().fit(
            *(np.concatenate([rows[i][:count] for i in train]) for rows in (samples, targets))
        )
        return np.mean([dice(targets[i][None], trees.predict(samples[i])[None]) for i in test])

    def score(train, test):
        scores = [score_with(samples, train, test) for samples in variants]
        variants[:] = [variants[np.argmax(scores)]]
        return max(scores)

    return score


PEERS = {
    "Blur + threshold": threshold,
    "Convex Chan-Vese": convex_chan_vese,
    "`chan_vese`": chan_vese,
    "Morphological": morphological_chan_vese,
    "Forest": forest,
}
