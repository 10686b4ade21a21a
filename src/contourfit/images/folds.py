"""The parts of a training set that a model learns from, and how they are held out in turn."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from contourfit._core.threads import map_threads
from contourfit._typing import Floats, Labels
from contourfit.images.collection import TrainingSet
from contourfit.images.image import UNLABELLED, Box, Image
from contourfit.images.sampling import choose_boxes

_WINDOW_PIXELS = 1_500_000
_TOTAL_PIXELS = 7_000_000
_MAX_FOLDS, _N_QUARTERS = 4, 4
_IMAGES_FOR_FOLDS = 3  # with fewer, quarters of each image are held out instead


@dataclass(frozen=True)
class Window:
    """A training image, or a part of a large one."""

    image: Image
    labels: Labels
    source: int  #: which training image
    folds: NDArray[np.int8]  #: each pixel's fold; axes along which it is constant have length 1

    def fold_at(self, indices: NDArray[np.intp]) -> NDArray[np.int8]:
        where = np.unravel_index(indices, self.labels.shape)
        return np.broadcast_to(self.folds, self.labels.shape)[where]

    def crop(self, box: Box) -> Window:
        folds = np.broadcast_to(self.folds, self.labels.shape)[box]
        return Window(self.image.crop(box), self.labels[box], self.source, folds)


@dataclass(frozen=True)
class Folds:
    """A training set, with the windows that validate a model of it."""

    training: TrainingSet
    windows: list[Window]
    count: int

    def of_windows(self) -> Folds:
        """The windows as a training set of their own."""
        images, labels = [w.image for w in self.windows], [w.labels for w in self.windows]
        return replace(self, training=TrainingSet(images, labels, self.training.layout))

    def without(self, fold: int) -> Folds:
        """`of_windows`, with one fold unlabelled.

        A fold that holds all of a class cannot be left out, so then nothing is.
        """
        hidden = [
            replace(w, labels=np.where(w.folds == fold, UNLABELLED, w.labels)) for w in self.windows
        ]
        windows = [window for window in hidden if window.labels.max() >= 0]
        usable = _have_both_classes([window.labels for window in windows])
        return replace(self, windows=windows if usable else self.windows).of_windows()

    def held_out(
        self, cost: Callable[[int, int, int], Floats], n_threads: int, *, detached: bool = False
    ) -> list[Floats]:
        """Piece each window's costs together from `cost(window's index, fold, threads)`."""

        def assemble(index: int, threads: int) -> Floats:
            folds = self.windows[index].folds
            first, *others = np.unique(folds).tolist()
            costs = cost(index, first, threads)
            for fold in others:
                costs = np.where(folds == fold, cost(index, fold, threads), costs)
            return costs

        return map_threads(assemble, range(len(self.windows)), n_threads, detached=detached)


def make_folds(training: TrainingSet) -> Folds:
    """Hold out whole images where enough have both classes, and otherwise quarters of images."""
    boxes = choose_boxes(training.labels, box_pixels=_WINDOW_PIXELS, budget=_TOTAL_PIXELS)
    mixed = {index: _have_both_classes([training.labels[index]]) for index, _ in boxes}
    by_image = sum(mixed.values()) >= _IMAGES_FOR_FOLDS
    count = min(sum(mixed.values()), _MAX_FOLDS) if by_image else _N_QUARTERS
    turns = {index: turn for turn, index in enumerate(sorted(mixed, key=mixed.__getitem__))}
    windows = []
    for index, box in boxes:
        labels = np.ascontiguousarray(training.labels[index][box])
        folds = np.zeros((1,) * labels.ndim, int) if by_image else _quarters(labels)
        folds = ((folds + turns[index]) % count).astype(np.int8)
        windows.append(Window(training.images[index].crop(box), labels, index, folds))
    return Folds(training, windows, count)


def _have_both_classes(labels: list[Labels]) -> bool:
    return any((each > 0).any() for each in labels) and any((each == 0).any() for each in labels)


def _quarters(labels: Labels) -> NDArray[np.intp]:
    """Number the quarters that meet at the middle of the foreground, across the longest axes."""
    marked = labels > 0 if labels.max() > 0 else labels == 0
    quarters = np.zeros((1,) * labels.ndim, np.intp)
    for bit, axis in enumerate(np.argsort(labels.shape, kind="stable")[-2:]):
        others = tuple(a for a in range(labels.ndim) if a != axis)
        running = np.cumsum(marked.sum(axis=others, keepdims=True), axis=axis)
        quarters = quarters + (2 * running > running.max()) * 2**bit
    return quarters
