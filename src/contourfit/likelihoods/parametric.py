"""Likelihoods in which each class has one distribution of pixel values."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from contourfit._core.quadratic import Quadratic
from contourfit._core.threads import map_zipped
from contourfit._typing import Floats, Mask
from contourfit.images.collection import TrainingSet
from contourfit.images.folds import Folds
from contourfit.images.image import Image
from contourfit.likelihoods.base import (
    LARGEST_COST,
    BaseLikelihood,
    class_samples,
    finite_costs,
    pointwise_costs,
)

#: No class is narrower than this share of the pooled variance, so a constant one still works.
_VARIANCE_FLOOR = 1e-6


class Gaussian(BaseLikelihood):
    """A normal distribution for each class: the region paper's likelihood.

    Parameters
    ----------
    equal_variance : bool
        Share one (co)variance between the classes, which is the convex Chan-Vese model.

    Attributes
    ----------
    means_ : (2, channels) array
        The mean of the background, and of the objects.
    covariances_ : (2, channels, channels) array
        Their maximum-likelihood covariances.
    """

    def __init__(self, *, equal_variance: bool = False) -> None:
        self.equal_variance = equal_variance

    def _fit(self, folds: Folds, seed: int, n_threads: int) -> None:
        counts, self.means_, self.covariances_ = _class_moments(folds.training, n_threads)
        if self.equal_variance:
            self.covariances_[:] = np.average(self.covariances_, axis=0, weights=counts)

    def _cost(self, image: Image, n_threads: int) -> Floats:
        means, covariances = np.asarray(self.means_, float), np.asarray(self.covariances_, float)
        log_ratio = _log_ratio_of_normals(means.tobytes(), covariances.tobytes())
        return log_ratio.evaluate(image.planes, n_threads)


class PoissonGaussian(BaseLikelihood):
    """Camera noise: scaled photon counts plus read noise, in independent channels.

    The sum of the two is modelled as a shifted Poisson variable: (value + shift) / gain is a
    count. The variance then grows linearly with the mean, and the cost is linear in the value.

    Attributes
    ----------
    means_ : (2, channels) array
        The mean of the background, and of the objects.
    gain_ : (channels,) array
        Intensity units per photon: the slope of variance against mean between the classes.
    shift_ : (channels,) array
        The read noise's variance divided by the gain, less the camera's offset.
    """

    def _fit(self, folds: Folds, seed: int, n_threads: int) -> None:
        _, self.means_, covariances = _class_moments(folds.training, n_threads)
        variances = np.diagonal(covariances, axis1=1, axis2=2)
        contrast = self.means_[1] - self.means_[0]
        slope = np.divide(
            np.diff(variances, axis=0)[0], contrast, np.zeros_like(contrast), where=contrast != 0
        )
        # Where noise does not grow with intensity, a tiny gain gives the Gaussian limit.
        self.gain_ = np.maximum(
            slope, 1e-4 * variances.min(axis=0) / (abs(contrast) + variances[0] ** 0.5)
        )
        self.shift_ = variances.mean(axis=0) / self.gain_ - self.means_.mean(axis=0)

    def _cost(self, image: Image, n_threads: int) -> Floats:
        background, objects = (self.means_ + self.shift_) / self.gain_
        slopes, square = -np.log(objects / background), np.zeros((len(objects),) * 2)
        constant = np.sum(objects - background + slopes * background)
        line = Quadratic(self.means_[0], self.gain_, square, slopes, constant, LARGEST_COST)
        return line.evaluate(image.planes, n_threads)


class Gamma(BaseLikelihood):
    """Speckle, as in ultrasound and OCT: a gamma distribution per class and independent channel.

    Attributes
    ----------
    shapes_, scales_ : (2, channels) arrays
        Maximum-likelihood parameters of the background, and of the objects.
    floors_ : (channels,) array
        What zeros count as: half the least positive training value.
    """

    def _fit(self, folds: Folds, seed: int, n_threads: int) -> None:
        for image in folds.training.images:
            _check_not_negative(image)
        classes = class_samples(folds.training.images, folds.training.labels, n_threads)
        pooled = np.concatenate(classes, axis=1)
        self.floors_ = np.array([row[row > 0].min() / 2 if row.any() else 1.0 for row in pooled])
        fits = [[_fit_gamma(row) for row in np.maximum(c, self.floors_[:, None])] for c in classes]
        self.shapes_, self.scales_ = np.moveaxis(np.array(fits), -1, 0).copy()

    def _cost(self, image: Image, n_threads: int) -> Floats:
        _check_not_negative(image)
        normalisers = special.gammaln(self.shapes_) + self.shapes_ * np.log(self.scales_)
        log_factor, rate, constant = (
            terms[1] - terms[0] for terms in (-self.shapes_, 1 / self.scales_, normalisers)
        )

        def cost_of(channels: Floats) -> Floats:
            values = np.maximum(channels.T, self.floors_)
            return finite_costs((log_factor * np.log(values) + rate * values + constant).sum(-1))

        return pointwise_costs(cost_of, image, n_threads)


@lru_cache(maxsize=16)  # it takes longer than a small image does
def _log_ratio_of_normals(mean_bytes: bytes, covariance_bytes: bytes) -> Quadratic:
    """In units of the classes' spread, so that the coefficients are moderate."""
    means = np.frombuffer(mean_bytes).reshape(2, -1)
    covariances = np.frombuffer(covariance_bytes).reshape(2, -1, means.shape[1])
    units = np.sqrt(np.diag(covariances.mean(axis=0)))
    covariances = covariances / np.outer(units, units)
    shift = (means[1] - means[0]) / units
    precisions = np.linalg.inv(covariances)
    square, linear = (precisions[1] - precisions[0]) / 2, -precisions[1] @ shift
    constant = (np.diff(np.linalg.slogdet(covariances)[1])[0] - linear @ shift) / 2
    return Quadratic(means[0], units, square, linear, constant, LARGEST_COST)


def _check_not_negative(image: Image) -> None:
    least = min(low for low, _ in image.ranges())
    if least < 0:
        raise ValueError(
            f"{image.name} holds {least:g}, but the gamma likelihood is for "
            "intensities that are never negative"
        )


def _fit_gamma(values: NDArray[np.float64]) -> tuple[float, float]:
    mean = values.mean()
    nearly_constant = values.var() <= _VARIANCE_FLOOR * mean**2
    shape = 1 / _VARIANCE_FLOOR if nearly_constant else stats.gamma.fit(values, floc=0)[0]
    return shape, mean / shape


def _moments(image: Image, members: Mask) -> tuple[int, NDArray[np.float64], NDArray[np.float64]]:
    """The count, mean and scatter of some pixels."""
    values = np.array([plane[members] for plane in image.planes], dtype=float)
    mean = values.sum(axis=1) / max(values.shape[1], 1)
    values -= mean[:, None]
    return values.shape[1], mean, np.einsum("in,jn->ij", values, values)


def _class_moments(training: TrainingSet, n_threads: int) -> tuple[NDArray[np.float64], ...]:
    """The count, mean and covariance of every labelled background pixel, and object pixel."""
    n_channels = training.layout.n_channels
    counts, means = np.zeros(2), np.zeros((2, n_channels))
    scatters = np.zeros((2, n_channels, n_channels))
    for of_image in map_zipped(
        lambda image, labels: (_moments(image, labels == 0), _moments(image, labels > 0)),
        training.images,
        training.labels,
        n_threads=n_threads,
    ):
        for k, (count, mean, scatter) in enumerate(of_image):
            if count:  # merged as Chan, Golub and LeVeque do, without cancelling
                step, share = mean - means[k], count / (counts[k] + count)
                scatters[k] += scatter
                scatters[k] += np.outer(step, step) * counts[k] * share
                means[k] += step * share
                counts[k] += count
    covariances = scatters / counts[:, None, None]
    pooled = np.diag(covariances.mean(axis=0)) + (means[1] - means[0]) ** 2 / 4
    floor = np.diag(_VARIANCE_FLOOR * np.where(pooled > 0, pooled, 1))
    return counts, means, covariances + floor
