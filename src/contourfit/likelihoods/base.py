"""The interface of a likelihood, and what the built-in ones share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError

from contourfit._core.blocks import in_blocks
from contourfit._core.memory import empty
from contourfit._core.threads import map_threads, map_zipped, thread_count
from contourfit._typing import Floats, Labels
from contourfit.images.collection import Collection, Layout, as_training_set
from contourfit.images.folds import Folds, make_folds
from contourfit.images.image import Image, as_spacing
from contourfit.images.repair import remove_spikes

#: Costs are held within this, far beyond any boundary weight, so that they stay finite.
LARGEST_COST = 1e12
_CLASS_SAMPLE = 50_000
_FEW_CHANNELS = 16
_SPIKE_HEIGHT = 2.0  # in ranges of the training intensities


@runtime_checkable
class Likelihood(Protocol):
    """What `ProbabilisticContour(likelihood=...)` needs of an object. It need not inherit.

    Images arrive as float32 arrays with channels last, if any, and are masked arrays where the
    user's were. Masks hold 0 for background, 1 for object and -1 for unlabelled pixels.
    """

    def fit(self, images: list[Floats], masks: list[Labels]) -> object:
        """Learn from a list of images and a list of masks."""

    def cost(self, image: Floats) -> ArrayLike:
        """Return −log p(pixel | object) + log p(pixel | background) for each pixel."""


class BaseLikelihood(BaseEstimator, ABC):
    """Base of the built-in likelihoods. A subclass writes `_fit` and `_cost`."""

    #: Whether it gives the right costs for an image in other units than the training images.
    _adapts_to_gain = False

    @property
    def _runs_foreign_code(self) -> bool:
        """Whether it calls a user's object, or gives BLAS matrices that it shares among threads."""
        return len(self.spike_heights_) > _FEW_CHANNELS

    def fit(
        self,
        images: Collection,
        masks: Collection,
        *,
        channel_axis: int | None = None,
        spacing: ArrayLike | None = None,
    ) -> Self:
        """Learn from images and masks, which are given as to `ProbabilisticContour.fit`."""
        training = as_training_set(images, masks, channel_axis=channel_axis, spacing=spacing)
        return self.fit_folds(make_folds(training), 0, thread_count(None))

    def cost(self, image: ArrayLike) -> Floats:
        """Return each pixel's cost of being object rather than background, in nats."""
        if not hasattr(self, "layout_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        spacing = as_spacing(self.spacing_, self.layout_.ndim)
        return self.image_cost(self.layout_.parse(image, spacing), thread_count(None))

    def fit_folds(self, folds: Folds, seed: int, n_threads: int) -> Self:
        """`fit`, on a checked training set."""
        self._fit(self._prepare(folds, n_threads), seed, n_threads)
        return self._finish(folds)

    def cross_fit(self, folds: Folds, seed: int, n_threads: int) -> list[Floats]:
        """Fit, and return each window's costs under a model that never saw its labels."""
        costs = self._cross_fit(self._prepare(folds, n_threads), seed, n_threads)
        self._finish(folds)
        return costs

    def image_cost(self, image: Image, n_threads: int) -> Floats:
        """`cost`, on a checked image."""
        return self._cost(self._despike(image), n_threads)

    def margin(self) -> tuple[int, ...]:
        """How many pixels away along each axis the image can affect a cost."""
        return (1,) * self.layout_.ndim

    def period(self) -> tuple[int, ...]:
        """Tiles give the whole image's costs if they start at multiples of this."""
        return (1,) * self.layout_.ndim

    @abstractmethod
    def _fit(self, folds: Folds, seed: int, n_threads: int) -> None: ...

    @abstractmethod
    def _cost(self, image: Image, n_threads: int) -> Floats: ...

    def _cross_fit(self, folds: Folds, seed: int, n_threads: int) -> list[Floats]:
        def fit(fold: int, threads: int) -> BaseLikelihood:
            return clone(self).fit_folds(folds.without(fold), seed, threads)

        self._fit(folds, seed, n_threads)
        # libsvm's and liblinear's random numbers are global, so their copies are fitted in turn.
        models = map_threads(fit, range(folds.count), 1 if self._runs_foreign_code else n_threads)
        return folds.held_out(
            lambda index, fold, threads: models[fold]._cost(folds.windows[index].image, threads),
            n_threads,
            detached=self._runs_foreign_code,
        )

    def _gain(self, image: Image) -> float:
        return 1.0

    def _despike(self, image: Image) -> Image:
        return remove_spikes(image, self.spike_heights_.tolist(), self._gain(image))

    def _prepare(self, folds: Folds, n_threads: int) -> Folds:
        """Learn how high a hot pixel is, and take those out of the training images."""
        crops = folds.of_windows().training
        classes = class_samples(crops.images, crops.labels, n_threads)
        ends = map_zipped(lambda c: np.quantile(c, [0.002, 0.998], 1), classes, n_threads=n_threads)
        self.spike_heights_ = _SPIKE_HEIGHT * np.ptp(np.concatenate(ends), axis=0)
        self.spacing_ = np.array(folds.windows[0].image.spacing)
        clean = partial(remove_spikes, heights=self.spike_heights_.tolist())
        images = map_zipped(clean, folds.training.images, n_threads=n_threads)
        windows = map_zipped(
            lambda w: replace(w, image=clean(w.image)), folds.windows, n_threads=n_threads
        )
        return Folds(replace(folds.training, images=images), windows, folds.count)

    def _finish(self, folds: Folds) -> Self:
        self.layout_: Layout = folds.training.layout
        return self


def class_samples(
    images: list[Image],
    labels: list[Labels],
    n_threads: int,
    convert: Callable[[Image, Floats], NDArray[np.floating]] = lambda image, values: values,
) -> list[NDArray[np.float64]]:
    """Evenly spaced (channels, pixels) values of the background, and of the objects."""

    def sample(is_object: bool) -> NDArray[np.float64]:
        members = [mask > 0 if is_object else mask == 0 for mask in labels]
        step = sum(map(np.count_nonzero, members)) // _CLASS_SAMPLE + 1
        values = [
            convert(x, x.planes.reshape(x.n_channels, -1)[:, np.flatnonzero(member)[::step]])
            for x, member in zip(images, members, strict=True)
        ]
        return np.concatenate(values, axis=1, dtype=float)

    return map_zipped(sample, [False, True], n_threads=n_threads)


def pointwise_costs(cost_of: Callable[[Floats], Floats], image: Image, n_threads: int) -> Floats:
    """Apply a function of (channels, pixels) values to an image, in blocks that threads share."""
    values = image.planes.reshape(image.n_channels, -1)
    costs = empty([image.size], np.float32)

    def fill(part: slice) -> None:
        costs[part] = cost_of(values[:, part])

    in_blocks(fill, costs.shape, n_threads)
    return costs.reshape(image.shape)


def finite_costs(costs: NDArray[np.floating]) -> Floats:
    """Bound costs in place and return them as float32. A pixel that overflowed is background."""
    np.fmin(costs, LARGEST_COST, out=costs)
    return np.maximum(costs, -LARGEST_COST, out=costs).astype(np.float32, copy=False)
