"""Rough two-class masks for images that come without any."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from contourfit._typing import Floats, Mask
from contourfit.images import filters
from contourfit.images.collection import TrainingSet
from contourfit.images.image import Image, as_training_labels
from contourfit.images.repair import fill_outside, remove_spikes
from contourfit.likelihoods.channels import covariance

_SAMPLE, _RIM_SAMPLE = 50_000, 2000
_SMALLEST_CLASS = 0.002
_BLUR_RANGE = (0.5, 3.0)  # pixels
_BLUR_PER_NOISE = 8.0  # pixels of blur for noise as large as the contrast
_N_ROUNDS = 20  # of reweighting, or of moving the threshold


def guess_masks(training: TrainingSet) -> TrainingSet:
    """Split blurred intensities in two. The object is the class with less of the frame's rim."""
    direction = _main_direction(training.images)
    planes = [_blurred(image, direction) for image in training.images]
    values = [
        x.ravel() if i.valid is None else x[i.valid]
        for x, i in zip(planes, training.images, strict=True)
    ]
    step = sum(map(len, values)) // _SAMPLE + 1
    threshold = _threshold(np.sort(np.concatenate([v[::step] for v in values], dtype=float)))
    rims = [x[_rim(image)] > threshold for x, image in zip(planes, training.images, strict=True)]
    dark_objects = np.concatenate(rims).mean() > 0.5
    masks = [(plane > threshold) != dark_objects for plane in planes]
    labels = [as_training_labels(*pair) for pair in zip(masks, training.images, strict=True)]
    return replace(training, labels=labels)


def _main_direction(images: list[Image]) -> NDArray[np.float64]:
    """The mixture of channels that varies most within images."""
    rows = [
        x.planes.reshape(x.n_channels, -1)[:, :: x.size // _SAMPLE + 1]
        for x in map(fill_outside, images)
    ]
    direction = np.linalg.eigh(sum(map(covariance, rows)))[1][:, -1]
    return direction if direction.sum() >= 0 else -direction


def _blurred(image: Image, direction: NDArray[np.float64]) -> Floats:
    """One plane, blurred as its noise requires, less the level and tilt of the frame's rim."""
    noise, _, extent = image.whole.exposure.scales
    clean = fill_outside(remove_spikes(image, [2 * (extent + 6 * noise)] * image.n_channels))
    plane = np.einsum("c,c...->...", direction.astype(np.float32), clean.planes)
    blur = np.clip(_BLUR_PER_NOISE * noise / (extent or 1), *_BLUR_RANGE) * min(image.spacing)
    plane = filters.gaussian(plane, [float(blur / size) for size in image.spacing])
    return plane - _rim_trend(plane, _rim(image))


def _rim_trend(plane: Floats, rim: Mask) -> Floats:
    """The tilted plane through most of the rim's values, by least absolute deviations."""
    where = np.argwhere(rim)[:: np.count_nonzero(rim) // _RIM_SAMPLE + 1]
    values, terms = plane[*where.T].astype(float), np.insert(where / plane.shape, 0, 1, axis=1)
    if not len(values) or not np.ptp(values):
        return np.asarray(values[:1].sum(), np.float32)
    fit, level = np.zeros(plane.ndim + 1), np.median(values)
    for _ in range(_N_ROUNDS):
        weights = (np.abs(values - level - terms @ fit) / np.ptp(values) + 1e-3) ** -0.5
        fit = np.linalg.lstsq(terms * weights[:, None], (values - level) * weights)[0]
    slopes = (fit[1:] / plane.shape).tolist()
    tilts = np.ix_(*(slope * np.arange(n) for slope, n in zip(slopes, plane.shape, strict=True)))
    return np.asarray(sum(tilts) + fit[0] + level, np.float32)


def _rim(image: Image) -> Mask:
    """The region's outermost pixels. A short axis, as in a thin stack, has no rim of its own."""
    region = np.ones(image.shape, bool) if image.valid is None else image.valid
    radii = [int(4 * size >= max(image.shape) or size > 16) for size in image.shape]
    padded = np.pad(region.astype(np.float32), 1)
    inner = filters.extreme(padded, radii, largest=False)[(slice(1, -1),) * image.ndim]
    return region & (inner == 0)


def _threshold(ordered: NDArray[np.float64]) -> float:
    """Halfway between the medians of two classes of sorted values.

    It starts from Kittler and Illingworth's minimum-error split. Unlike Otsu's, that finds a small
    class, and medians are not drawn away by bright debris.
    """
    if len(ordered) < 2 or ordered[0] == ordered[-1]:
        raise ValueError("the images are constant, so without masks there are no two classes")
    count = len(ordered)
    sizes = np.arange(1, count)
    floor = (0.01 * np.subtract(*np.quantile(ordered, [0.999, 0.001]))) ** 2 + 1e-12 * ordered.var()

    def errors(values: NDArray[np.float64]) -> NDArray[np.float64]:
        variances = np.cumsum(values**2)[:-1] / sizes - (np.cumsum(values)[:-1] / sizes) ** 2
        return sizes * (np.log(np.maximum(variances, 0) + floor) - 2 * np.log(sizes))

    total = errors(ordered) + errors(ordered[::-1])[::-1]
    total += np.where(np.minimum(sizes, count - sizes) < _SMALLEST_CLASS * count, np.inf, 0)
    split = int(np.argmin(total)) + 1
    for _ in range(_N_ROUNDS):
        threshold = (ordered[(split - 1) // 2] + ordered[(split + count) // 2]) / 2
        split = int(np.clip(np.searchsorted(ordered, threshold, "right"), 1, count - 1))
    if threshold < ordered[-1]:
        return float((ordered[split - 1] + ordered[split]) / 2)
    return float(ordered[ordered < threshold][-1])  # leaves the brightest values as a class
