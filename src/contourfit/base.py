"""What the two estimators share: scikit-learn's conventions, applied to collections of images."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from contourfit._core.threads import map_images, thread_count
from contourfit.images.collection import (
    Batch,
    Collection,
    Layout,
    TrainingSet,
    as_batch,
    as_training_set,
    check_paired,
)
from contourfit.images.exposure import typical_scales
from contourfit.images.image import Image, as_spacing, as_training_labels
from contourfit.metrics import dice
from contourfit.segmentation import Segmentation

Result = TypeVar("Result")

_SIDE_PER_THREAD = 16  # pixels
#: Starting Python's threads takes milliseconds, so a batch of up to so many pixels runs in turn.
#: A few images are large enough for the core's threads, which start far sooner.
_BRIEF_BATCH, _BRIEF_FEW, _FEW = 1 << 18, 1 << 20, 4


class ContourEstimator(BaseEstimator, ABC):
    """Base of both methods. A subclass writes `fit`, `segment` and `_segment`."""

    spacing: ArrayLike | None
    channel_axis: int | None
    n_threads: int | None
    random_state: int | np.random.RandomState | None

    @abstractmethod
    def _segment(self, image: Image, n_threads: int) -> Segmentation:
        """Segment one checked image as training did."""

    def predict(self, images: Collection) -> NDArray[Any]:
        """Return one boolean mask per image.

        A stacked array gives a stacked array, a list gives a 1-D object array, and one bare
        image gives one mask.
        """
        return self._map(lambda image, threads: self._segment(image, threads).mask, images)

    def predict_labels(self, images: Collection) -> NDArray[Any]:
        """Return one label image per image, with an integer for each object; see `predict`."""
        return self._map(lambda image, threads: self._segment(image, threads).labels, images)

    def score(self, images: Collection, masks: Collection) -> float:
        """Return the mean Dice over images, on labelled pixels. Two empty masks score 1."""
        batch = as_batch(images, self._layout().array_ndim)
        truths = as_batch(masks, self.ndim_, "masks").items
        check_paired(batch.items, truths)

        def score_one(index: int, threads: int) -> float:
            image = self._parse(batch.items[index], name=batch.name(index))
            labels = as_training_labels(truths[index], image)
            return dice(labels, self._segment(image, threads).mask)

        return float(np.mean(self._share_out(score_one, batch)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _parse_training(self, images: Collection, masks: Collection | None) -> TrainingSet:
        return as_training_set(images, masks, channel_axis=self.channel_axis, spacing=self.spacing)

    def _remember(self, training: TrainingSet) -> None:
        """Record what later images must match. The last step of `fit`: it marks success."""
        self.channel_axis_ = training.layout.channel_axis
        self.n_channels_ = training.layout.n_channels
        self.spacing_ = np.array(training.images[0].spacing)
        self.intensity_scales_ = typical_scales([x.whole.exposure for x in training.images])
        self.ndim_ = training.layout.ndim

    def _layout(self) -> Layout:
        if not hasattr(self, "ndim_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return Layout(self.ndim_, self.channel_axis_, self.n_channels_)

    def _parse(
        self,
        values: ArrayLike,
        spacing: ArrayLike | None = None,
        name: str = "the image",
        n_threads: int = 1,
    ) -> Image:
        """Check one image against the training images."""
        return self._parser(spacing)(values, name, n_threads)

    def _parser(self, spacing: ArrayLike | None = None) -> Callable[[ArrayLike, str, int], Image]:
        """`_parse`, with the work that images of a batch share done once."""
        layout, adapts = self._layout(), self._adapts_to_intensity_scale()
        sizes = as_spacing(self.spacing_ if spacing is None else spacing, layout.ndim)

        def parse(values: ArrayLike, name: str, n_threads: int) -> Image:
            image = layout.parse(values, sizes, name, n_threads)
            if not adapts:
                image.whole.exposure.check_scale(self.intensity_scales_, name)
            return image

        return parse

    def _adapts_to_intensity_scale(self) -> bool:
        return False

    def _map(
        self, function: Callable[[Image, int], NDArray[Any]], images: Collection
    ) -> NDArray[Any]:
        batch, parse = as_batch(images, self._layout().array_ndim), self._parser()

        def run(index: int, threads: int) -> NDArray[Any]:
            return function(parse(batch.items[index], batch.name(index), threads), threads)

        return batch.pack(self._share_out(run, batch))

    def _share_out(self, function: Callable[[int, int], Result], batch: Batch) -> list[Result]:
        """Return `function(index, threads)` for each image."""
        sizes = [math.prod(getattr(item, "shape", [math.inf])) for item in batch.items]
        # Python takes much of a small image's time, so many threads would slow each other.
        useful = max(math.sqrt(max(sizes)) / _SIDE_PER_THREAD, 1)
        n_threads = int(min(thread_count(self.n_threads), useful))  # all, if a lazy shape is NaN
        if sum(sizes) <= (_BRIEF_FEW if len(sizes) <= _FEW else _BRIEF_BATCH):
            return [function(index, n_threads) for index in range(len(sizes))]
        return map_images(function, range(len(sizes)), n_threads)
