"""What likelihoods that classify pixels by their surroundings share."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from contourfit._typing import Floats
from contourfit.images.exposure import Exposure
from contourfit.images.filters import resize
from contourfit.images.folds import Folds
from contourfit.images.image import Image, Whole
from contourfit.images.repair import fill_outside
from contourfit.likelihoods.base import BaseLikelihood
from contourfit.likelihoods.features import Features

_PADDED_FRAME = 0.15  # just under one face of a volume
_PADDING_COST = 16.0
_MAX_RESAMPLING = 16  # per axis; beyond this the units of `spacing` must have been mixed up


class LearnedLikelihood(BaseLikelihood):
    """Base of the likelihoods on `Features`. A subclass writes `_fit` and `_classify`."""

    features_: Features
    _adapts_to_gain = True

    @abstractmethod
    def _classify(self, image: Image, n_threads: int) -> Floats:
        """The costs of an image that has the training images' pixel size."""

    def margin(self) -> tuple[int, ...]:
        return tuple(reach + 1 for reach in self.features_.design.reach)

    def period(self) -> tuple[int, ...]:
        return self.features_.design.period

    def _gain(self, image: Image) -> float:
        return self.features_.gain(image)

    def _cost(self, image: Image, n_threads: int) -> Floats:
        """Zero padding would pass for a dark object, or make the background beside it bright."""
        if not self._may_be_padded(image.whole.exposure) or image.planes.all():
            return self._resampled_cost(image, n_threads)
        content = np.logical_or.reduce(image.planes, axis=0)  # false outside `valid` too
        costs = self._resampled_cost(replace(image, valid=content), n_threads)
        return np.where(content, costs, np.float32(_PADDING_COST))

    def _may_be_padded(self, exposure: Exposure) -> bool:
        """A dark object may be zero too, but then seldom along much of the frame."""
        features = self.features_
        along_frame = exposure.zero_frame > _PADDED_FRAME and not features.objects_may_be_zero
        return (features.objects_shine or along_frame) and exposure.zeros_are_padding()

    def _resampled_cost(self, image: Image, n_threads: int) -> Floats:
        image, usual_spacing = fill_outside(image, n_threads), tuple(self.spacing_.tolist())
        if image.spacing == usual_spacing:
            return self._classify(image, n_threads)
        zoom = [own / usual for own, usual in zip(image.spacing, usual_spacing, strict=True)]
        if not 1 / _MAX_RESAMPLING <= min(zoom) <= max(zoom) <= _MAX_RESAMPLING:
            raise ValueError(
                f"{image.name} has spacing {image.spacing}, over {_MAX_RESAMPLING} times larger or "
                f"smaller than the training images' {usual_spacing}. Are both in "
                "the same units?"
            )
        shape = tuple(max(round(n * z), 1) for n, z in zip(image.shape, zoom, strict=True))
        if shape == image.shape:
            return self._classify(image, n_threads)
        planes = np.array([resize(plane, shape, n_threads=n_threads) for plane in image.planes])
        origin, whole_shape = (
            tuple(round(n * z) for n, z in zip(sizes, zoom, strict=True))
            for sizes in (image.whole.origin, image.whole.shape)
        )
        whole = Whole(tuple(max(n, 1) for n in whole_shape), origin, image.whole.exposure)
        costs = self._classify(replace(image, planes=planes, cut_from=whole), n_threads)
        return resize(costs, image.shape, anti_alias=False, n_threads=n_threads)

    def _prepare(self, folds: Folds, n_threads: int) -> Folds:
        folds = super()._prepare(folds, n_threads)
        windows = [replace(w, image=fill_outside(w.image, n_threads)) for w in folds.windows]
        return replace(folds, windows=windows)
