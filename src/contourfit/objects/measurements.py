"""A table of per-object measurements, with the names and meanings of scikit-image's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from math import gamma, pi, prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from skimage.measure import regionprops_table

from contourfit._typing import Labels, Points, Spacing
from contourfit.images.image import as_image, as_real_array, as_spacing
from contourfit.objects.contours import find_contours
from contourfit.objects.labels import as_label_image, rank_positive, renumber

Table = dict[str, NDArray[Any]]


def measure(
    labels: ArrayLike,
    image: ArrayLike | None = None,
    *,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
    properties: Sequence[str] = (),
    outlines: tuple[list[Points], Labels] | None = None,
) -> Table:
    """Measure every object of a 2-D or 3-D label image.

    Parameters
    ----------
    labels : array
        One positive value per object.
    image : array, optional
        Adds the intensities of each channel. Its masked pixels belong to no object.
    spacing : float or sequence of float, optional
        The size of a pixel. Lengths, areas and centroids are in its units.
    channel_axis : int, optional
        The image's channel axis, where it is neither the last nor the first.
    properties : sequence of str
        More columns, by their names in `skimage.measure.regionprops_table`, such as "solidity".
    outlines : (contours, contour_labels), optional
        The contours to take perimeters from; by default those of `find_contours`.

    Returns
    -------
    table : dict of 1-D arrays
        One entry per column and one row per object, as `pandas.DataFrame` accepts.
    """
    labels = as_label_image(labels)
    if labels.ndim not in (2, 3):
        raise ValueError(f"the labels must be 2-D or 3-D, but have shape {labels.shape}")
    sizes = as_spacing(spacing, labels.ndim)
    intensities = None if image is None else channels_last(image, labels.shape, channel_axis)
    if intensities is not None and np.ma.is_masked(intensities):
        labels = labels * ~np.ma.getmaskarray(intensities).any(axis=-1)
    runs = _Runs(labels)
    values = runs.labels

    table = {"label": values}
    table["area" if labels.ndim == 2 else "volume"] = runs.counts * prod(sizes)
    if labels.ndim == 2:
        table["perimeter"] = _perimeters(*(outlines or find_contours(labels)), values, sizes)
    table.update(_shape_columns(runs, sizes))
    table.update(_box_columns(runs))
    if intensities is not None:
        intensities = np.ma.getdata(intensities)
        table.update(_intensity_columns(runs, intensities))
        intensities = intensities[..., 0] if intensities.shape[-1] == 1 else intensities
    if properties:
        extra = regionprops_table(renumber(labels)[0], intensities, properties, spacing=sizes)
        table.update((name, column) for name, column in extra.items() if name not in table)
    return table


def channels_last(image: ArrayLike, shape: tuple[int, ...], axis: int | None) -> NDArray[Any]:
    """Check the image that goes with a mask of this shape, and return it as (*shape, channels)."""
    array = as_real_array(image, "the image")
    if axis is None and array.ndim == len(shape) + 1:
        axes = (-1, *range(len(shape)))
        axis = next((a for a in axes if np.moveaxis(array, a, 0).shape[1:] == shape), 0)
    if as_image(array, channel_axis=axis).shape != shape:
        raise ValueError(f"the image has shape {array.shape}, but its mask has shape {shape}")
    return array[..., None] if axis is None else np.moveaxis(array, axis, -1)


class _Runs:
    """The stretches of the objects along rows, sorted by object, for reducing over all at once.

    `regionprops_table` takes a Python step per object and column, which is far slower.
    """

    def __init__(self, labels: NDArray[Any]) -> None:
        self.shape = labels.shape
        changes = np.ones(labels.shape, bool)
        np.not_equal(labels[..., 1:], labels[..., :-1], out=changes[..., 1:])
        starts = np.flatnonzero(changes)
        numbers, self.labels = rank_positive(labels.ravel()[starts])
        sizes = np.bincount(numbers)
        order = np.argsort(numbers, kind="stable")[sizes[0] :]
        self.starts, self.lengths = starts[order], np.diff(starts, append=labels.size)[order]
        self.owners, self._firsts = numbers[order] - 1, np.cumsum(sizes[1:]) - sizes[1:]
        self.corners = np.unravel_index(self.starts, labels.shape)
        self.counts = self.reduce(np.add, self.lengths)  #: of each object's pixels

    def reduce(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        return operation.reduceat(values, self._firsts)

    def mean(self, values: NDArray[Any]) -> NDArray[Any]:
        """Over each object's pixels, given the mean over each run's."""
        return self.reduce(np.add, values * self.lengths) / self.counts

    def pixels(self) -> NDArray[np.intp]:
        """The flat indices of the objects' pixels, object by object."""
        steps = np.ones(self.lengths.sum(), np.intp)
        ends = np.r_[0, self.starts + self.lengths - 1]
        steps[np.cumsum(self.lengths) - self.lengths] = self.starts - ends[:-1]
        return np.cumsum(steps, out=steps)


Columns = Iterator[tuple[str, NDArray[Any]]]


def _perimeters(
    contours: list[Points], owners: NDArray[Any], values: NDArray[Any], spacing: Spacing
) -> NDArray[Any]:
    if not (contours and len(values)):
        return np.zeros(len(values))
    points = np.concatenate(contours) * spacing
    counts = np.array([len(contour) for contour in contours])
    starts = np.cumsum(counts) - counts
    following = np.roll(points, -1, axis=0)
    following[starts + counts - 1] = points[starts]
    lengths = np.add.reduceat(np.hypot(*(following - points).T), starts)
    known = np.isin(owners, values)  # a small contour may enclose no pixel
    return np.bincount(np.searchsorted(values, owners[known]), lengths[known], len(values))


def _shape_columns(runs: _Runs, spacing: Spacing) -> Columns:
    ndim = len(spacing)
    unit_ball = pi ** (ndim / 2) / gamma(ndim / 2 + 1)
    yield "equivalent_diameter_area", 2 * (runs.counts * prod(spacing) / unit_ball) ** (1 / ndim)
    middles, offsets = [*runs.corners[:-1], runs.corners[-1] + (runs.lengths - 1) / 2], []
    for axis, size in enumerate(spacing):
        centroid = runs.mean(middles[axis])
        offsets.append((middles[axis] - centroid[runs.owners]) * size)
        yield f"centroid-{axis}", centroid * size
    covariance = np.zeros((len(runs.counts), ndim, ndim))
    for i, j in combinations_with_replacement(range(ndim), 2):
        covariance[:, j, i] = runs.mean(offsets[i] * offsets[j])
    covariance[:, -1, -1] += runs.mean((runs.lengths**2 - 1) / 12) * spacing[-1] ** 2
    # The axes of the ellipse or ellipsoid with the same second moments.
    lengths = 2 * np.sqrt((ndim + 2) * np.linalg.eigvalsh(covariance).clip(0))
    yield "axis_major_length", lengths[:, -1]
    yield "axis_minor_length", lengths[:, 0]


def _box_columns(runs: _Runs) -> Columns:
    lasts = [*runs.corners[:-1], runs.corners[-1] + runs.lengths - 1]
    low = np.array([runs.reduce(np.minimum, along) for along in runs.corners])
    high = np.array([runs.reduce(np.maximum, along) + 1 for along in lasts])
    for index, bound in enumerate([*low, *high]):
        yield f"bbox-{index}", bound
    yield "touches_frame", ((low.T == 0) | (runs.shape == high.T)).any(axis=1)


def _intensity_columns(runs: _Runs, intensities: NDArray[Any]) -> Columns:
    n_channels, pixels = intensities.shape[-1], runs.pixels()
    table, firsts = intensities.reshape(-1, n_channels), np.cumsum(runs.counts) - runs.counts
    for channel in range(n_channels):
        suffix = f"-{channel}" if n_channels > 1 else ""
        values = table[:, channel][pixels].astype(float)
        total, least, most = (f.reduceat(values, firsts) for f in (np.add, np.minimum, np.maximum))
        values -= np.repeat(total / runs.counts, runs.counts)
        squares = np.add.reduceat(np.square(values, out=values), firsts)
        yield f"intensity_mean{suffix}", total / runs.counts
        yield f"intensity_std{suffix}", np.sqrt(squares / runs.counts)
        yield f"intensity_min{suffix}", least
        yield f"intensity_max{suffix}", most
        yield f"intensity_sum{suffix}", total
