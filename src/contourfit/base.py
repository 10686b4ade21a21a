"""What the two estimators share: scikit-learn's conventions, applied to collections of images."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from contourfit._core.batches import in_groups
from contourfit._core.threads import thread_count
from contourfit._typing import Output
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


class ContourEstimator(BaseEstimator, ABC):
    """Base of both methods. A subclass writes `fit`, `segment` and `_predict_group`."""

    spacing: ArrayLike | None
    channel_axis: int | None
    n_threads: int | None
    random_state: int | np.random.RandomState | None

    @abstractmethod
    def _predict_group(
        self, output: Output, images: list[Image], n_threads: int
    ) -> list[NDArray[Any]]:
        """An output for one checked image, or for each of a few small ones."""

    def predict(self, images: Collection) -> NDArray[Any]:
        """Return one boolean mask per image.

        A stacked array gives a stacked array, a list gives a 1-D object array, and one bare
        image gives one mask.
        """
        return self._predict("mask", images)

    def predict_labels(self, images: Collection) -> NDArray[Any]:
        """Return one label image per image, with an integer for each object; see `predict`."""
        return self._predict("labels", images)

    def score(self, images: Collection, masks: Collection) -> float:
        """Return the mean Dice over images, on labelled pixels. Two empty masks score 1."""
        batch, parse = as_batch(images, self._layout().array_ndim), self._parser()
        truths = as_batch(masks, self.ndim_, "masks").items
        check_paired(batch.items, truths)
        scores = np.empty(len(truths))

        def score_group(indices: range, threads: int) -> None:
            group, labels = [], []
            for k in indices:
                group.append(parse(batch.items[k], batch.name(k), threads))
                labels.append(as_training_labels(truths[k], group[-1]))
            scores[indices] = list(
                map(dice, labels, self._predict_group("mask", group, threads), strict=True)
            )

        n_threads = thread_count(self.n_threads)
        in_groups(score_group, batch.sizes(), n_threads, detached=self._needs_detaching())
        return float(scores.mean())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _parse_training(self, images: Collection, masks: Collection | None) -> TrainingSet:
        threads = thread_count(self.n_threads)
        return as_training_set(
            images, masks, channel_axis=self.channel_axis, spacing=self.spacing, n_threads=threads
        )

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

    @abstractmethod
    def _needs_detaching(self) -> bool:
        """Whether even a small image may take long, or run users' code; see `map_threads`."""

    def _predict(self, output: Output, images: Collection) -> NDArray[Any]:
        batch = as_batch(images, self._layout().array_ndim)
        return self._predict_batch(output, batch, thread_count(self.n_threads))

    def _predict_batch(self, output: Output, batch: Batch, n_threads: int) -> NDArray[Any]:
        parse, results = self._parser(), batch.blank_results(self._layout(), output)

        def run(indices: range, threads: int) -> None:
            group = [parse(batch.items[k], batch.name(k), threads) for k in indices]
            for k, result in zip(indices, self._predict_group(output, group, threads), strict=True):
                results[k] = result

        in_groups(run, batch.sizes(), n_threads, detached=self._needs_detaching())
        return results[0] if batch.bare else results
