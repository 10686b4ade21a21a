"""What the splitter learns from: a bounded sample of the training images, with their objects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from contourfit._core.threads import map_zipped
from contourfit._typing import Floats, Labels, Mask
from contourfit.images.folds import Window
from contourfit.images.image import BACKGROUND_SEED, UNLABELLED, Box, Image
from contourfit.images.sampling import choose_boxes
from contourfit.objects.labels import components, is_binary, renumber
from contourfit.objects.splitting import seeded_objects, split_at_necks

_BOX_PIXELS = 700_000
_TOTAL_PIXELS = 3_000_000
_MOST_BOXES = 24


class Example(NamedTuple):
    image: Image
    objects: Labels  #: the true ones, from 1; -1 where nothing is known
    mask: Mask  #: the foreground that the model finds
    cost: Floats


def choose_examples(
    windows: Sequence[Window], masks: Sequence[Mask], costs: Sequence[Floats], n_threads: int
) -> list[Example]:
    """Cut boxes from the training images; at least one has an object."""
    labels = [window.labels for window in windows]
    boxes = choose_boxes(labels, box_pixels=_BOX_PIXELS, budget=_TOTAL_PIXELS, n_threads=n_threads)
    boxes.sort(key=lambda choice: labels[choice[0]][choice[1]].max() <= 0)
    binary = all(is_binary(labels[index]) for index in {index for index, _ in boxes})

    def cut(choice: tuple[int, Box]) -> Example:
        index, box = choice
        image, mask = windows[index].image.crop(box), masks[index][box]
        objects = _objects(image, labels[index][box], mask, binary)
        return Example(image, objects, mask, costs[index][box])

    return map_zipped(cut, boxes[:: len(boxes) // _MOST_BOXES + 1], n_threads=n_threads)


def _objects(image: Image, labels: Labels, mask: Mask, binary: bool) -> Labels:
    """Complete what a training mask leaves open.

    A binary mask is split at its clear necks. Scribbles grow to the pieces of the model's own
    mask that they lie in.
    """
    painted, unlabelled = labels > 0, labels == UNLABELLED
    if not unlabelled.any():
        return split_at_necks(painted, image.spacing) if binary else components(labels)
    pieces = split_at_necks(painted | (mask & unlabelled), image.spacing)
    seeds = (pieces if binary else renumber(labels)[0]) * painted + BACKGROUND_SEED
    objects = seeded_objects(pieces, seeds, image.spacing)
    return np.where(unlabelled & (objects == 0), UNLABELLED, objects)
