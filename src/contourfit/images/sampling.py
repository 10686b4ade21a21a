"""Bounded samples of a training set, so that the time to fit does not grow with its size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from contourfit._core.threads import map_zipped
from contourfit._typing import Floats, Labels, Mask
from contourfit.images import filters
from contourfit.images.image import UNLABELLED, Box

_RIM_WIDTH = 3
#: How many draws go near outlines, and to each class, for every one that goes anywhere.
_RIM_SHARE, _CLASS_SHARE = 0.7, 0.3


def choose_boxes(
    labels: Sequence[Labels], *, box_pixels: int, budget: int, n_threads: int = 1
) -> list[tuple[int, Box]]:
    """Cut label images into boxes, and keep about `budget` pixels' worth, with their indices.

    Images take turns, and each offers its boxes in an order that spreads over its range of
    foreground, starting with much. Boxes with nothing labelled are left out.
    """
    queues = map_zipped(lambda each: _in_turn(each, box_pixels), labels, n_threads=n_threads)
    offers = [(turn, i, box) for i, boxes in enumerate(queues) for turn, box in enumerate(boxes)]
    chosen, lacking = [], {False, True}
    for _, index, box in sorted(offers, key=lambda offer: offer[:2]):
        box_labels = labels[index][box]
        classes = {c for c in lacking if (box_labels > 0 if c else box_labels == 0).any()}
        if budget > 0 or classes:
            chosen.append((index, box))
            budget, lacking = budget - box_labels.size, lacking - classes
    return sorted(chosen, key=lambda choice: choice[0])


def _in_turn(labels: Labels, box_pixels: int) -> list[Box]:
    boxes = [box for box in _cut(labels.shape, box_pixels) if labels[box].max() >= 0]
    if len(boxes) < 2:
        return boxes
    foreground = [np.count_nonzero(labels[box] > 0) for box in boxes]
    ranked = np.argsort(foreground, kind="stable")[::-1]
    # Multiples of the golden ratio cover an interval evenly, however many are taken.
    turns = np.argsort(np.argsort((0.2 + 0.618034 * np.arange(len(boxes))) % 1))
    return [boxes[ranked[rank]] for rank in turns]


def _cut(shape: tuple[int, ...], box_pixels: int) -> list[Box]:
    counts = [1] * len(shape)
    while math.prod(shape) > box_pixels * math.prod(counts):
        counts[int(np.argmax(np.divide(shape, counts)))] += 1
    edges = [[size * k // n for k in range(n + 1)] for size, n in zip(shape, counts, strict=True)]
    return list(product(*([slice(*pair) for pair in pairwise(axis)] for axis in edges)))


@dataclass(frozen=True)
class Pixels:
    """Labelled pixels of one image, drawn with replacement."""

    indices: NDArray[np.intp]  #: flat and ascending
    is_object: Mask
    #: Undo the uneven drawing: weighted sums estimate means over all labelled pixels.
    weights: Floats


def draw_pixels(labels: Labels, count: int, rng: np.random.Generator) -> Pixels:
    """Draw labelled pixels, favouring outlines and the rarer class, which teach the most."""
    objects, background = labels > 0, labels == 0
    radii = [_RIM_WIDTH] * labels.ndim
    near = [
        filters.extreme(c.astype(np.float32), radii, largest=True) for c in (objects, background)
    ]
    rim = (near[0] * near[1] > 0) & (labels != UNLABELLED)
    strata = [np.flatnonzero(c & r) for c in (objects, background) for r in (rim, ~rim)]
    sizes = np.array([len(stratum) for stratum in strata]).reshape(2, 2)
    shares = sizes / sizes.sum() + _CLASS_SHARE * sizes / np.maximum(sizes.sum(1, keepdims=True), 1)
    shares[:, 0] += _RIM_SHARE * sizes[:, 0] / max(int(sizes[:, 0].sum()), 1)
    counts = np.ceil(count * shares / shares.sum()).astype(int).ravel()
    # Evenly spaced draws cover a stratum better than independent ones.
    indices = np.concatenate([
        stratum[((np.arange(n) + rng.random(n)) * len(stratum) / max(n, 1)).astype(np.intp)]
        for stratum, n in zip(strata, counts, strict=True)
    ])  # fmt: skip
    weights = np.repeat(sizes.ravel() / sizes.sum() / np.maximum(counts, 1), counts)
    order = np.argsort(indices, kind="stable")
    return Pixels(
        indices[order], objects.ravel()[indices[order]], weights[order].astype(np.float32)
    )
