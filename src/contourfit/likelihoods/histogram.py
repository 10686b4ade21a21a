"""A likelihood that assumes no shape for either class's distribution."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from contourfit._typing import Floats
from contourfit.images.folds import Folds
from contourfit.images.image import Image
from contourfit.likelihoods.base import BaseLikelihood, class_samples, pointwise_costs
from contourfit.likelihoods.channels import telling_components

_BINS = {1: 128, 2: 48, 3: 24}  # per axis, by the number of axes
_UNSEEN = 1e-3  # the share of each class that is spread evenly, so that no cost is infinite


class Histogram(BaseLikelihood):
    """A smoothed histogram of each class, joint over up to three mixtures of the channels.

    Attributes
    ----------
    components_ : (axes, channels) array
        The mixtures along which the classes differ most.
    ranges_ : (axes, 2) array
        The span of the bins. Values outside it count in the outermost bins.
    densities_ : (2, bins, ...) array
        Each bin's probability under the background, and under the objects.
    """

    def _fit(self, folds: Folds, seed: int, n_threads: int) -> None:
        background, objects = class_samples(folds.training.images, folds.training.labels, n_threads)
        self.components_ = telling_components(background, objects, max(_BINS))
        mixed = [np.einsum("kc,cn->kn", self.components_, x) for x in (background, objects)]
        ends = np.concatenate([np.quantile(values, [0.001, 0.999], axis=1) for values in mixed])
        self.ranges_ = np.column_stack([ends.min(axis=0) - 1e-3, ends.max(axis=0) + 1e-3])
        shape = (_BINS[len(self.components_)],) * len(self.components_)
        counts = [
            np.bincount(self._bins(values, shape), minlength=np.prod(shape)).reshape(shape)
            for values in (background, objects)
        ]
        smoothed = np.array([gaussian_filter(count / count.sum(), 1.0) for count in counts])
        self.densities_ = (1 - _UNSEEN) * smoothed + _UNSEEN / np.prod(shape)

    def _cost(self, image: Image, n_threads: int) -> Floats:
        table = np.log(self.densities_[0] / self.densities_[1]).astype(np.float32)
        return pointwise_costs(lambda x: table.take(self._bins(x, table.shape)), image, n_threads)

    def _bins(self, channels: NDArray[np.floating], shape: tuple[int, ...]) -> NDArray[np.intp]:
        flat = np.zeros(channels.shape[1:], np.intp)
        for weights, (low, high), size in zip(self.components_, self.ranges_, shape, strict=True):
            place = np.einsum("c,c...->...", weights * size / (high - low), channels)
            place -= low * size / (high - low)
            flat *= size
            flat += np.clip(place, 0, size - 1, out=place).astype(np.intp)
        return flat
