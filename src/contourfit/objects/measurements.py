"""A table of per-object measurements, with the names and meanings of scikit-image's."""

from collections.abc import Iterator, Sequence
from math import gamma, pi, prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from skimage.measure import regionprops_table

from contourfit._core import curves, tallies, tracing
from contourfit._core.blocks import in_blocks
from contourfit._typing import Indices, Labels, Points, Reals, Spacing
from contourfit.images.image import as_image, as_real_array, as_spacing
from contourfit.objects.contours import pack_contours
from contourfit.objects.labels import as_label_image, renumber

Table = dict[str, NDArray[Any]]
Columns = Iterator[tuple[str, NDArray[Any]]]
Outlines = tuple[list[Points], Labels]


def measure(
    labels: ArrayLike,
    image: ArrayLike | None = None,
    *,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
    properties: Sequence[str] = (),
    outlines: Outlines | None = None,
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
    numbers, values = renumber(labels)
    as_volume = numbers.reshape((1, *labels.shape)[-3:])
    counts, centres, covariances, boxes = tallies.shapes(as_volume, len(values))

    table = {"label": values}
    table["area" if labels.ndim == 2 else "volume"] = volumes = counts * prod(sizes)
    if labels.ndim == 2:
        table["perimeter"] = _perimeters(numbers, values, outlines, sizes)
    table.update(_shape_columns(volumes, centres, covariances, sizes))
    table.update(_box_columns(boxes, labels.shape))
    if intensities is not None:
        intensities = np.ma.getdata(intensities)
        table.update(_intensity_columns(numbers, len(values), intensities))
        intensities = intensities[..., 0] if intensities.shape[-1] == 1 else intensities
    if properties:
        extra = regionprops_table(numbers, intensities, properties, spacing=sizes)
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


def _perimeters(
    numbers: Labels, values: NDArray[Any], outlines: Outlines | None, spacing: Spacing
) -> NDArray[Any]:
    if not outlines:
        points, bounds, owners = tracing.trace(numbers, None, 1)
    else:
        points, bounds, labels = pack_contours(*outlines)
        # A small contour may enclose no pixel.
        owners = (np.searchsorted(values, labels) + 1).astype(np.int32) * np.isin(labels, values)
    lengths = curves.perimeters(points, bounds, spacing)
    return np.bincount(owners, lengths, len(values) + 1)[1:].astype(float)


def _shape_columns(
    volumes: NDArray[np.floating], centres: Reals, covariances: Reals, spacing: Spacing
) -> Columns:
    ndim = len(spacing)
    unit_ball = pi ** (ndim / 2) / gamma(ndim / 2 + 1)
    yield "equivalent_diameter_area", 2 * (volumes / unit_ball) ** (1 / ndim)
    for axis, size in enumerate(spacing):
        yield f"centroid-{axis}", centres[:, axis - ndim] * size
    variances = np.linalg.eigvalsh(covariances[:, -ndim:, -ndim:] * np.outer(spacing, spacing))
    # The axes of the ellipse or ellipsoid with the same second moments.
    lengths = 2 * np.sqrt((ndim + 2) * variances.clip(0))
    yield "axis_major_length", lengths[:, -1]
    yield "axis_minor_length", lengths[:, 0]


def _box_columns(boxes: Indices, shape: tuple[int, ...]) -> Columns:
    low, high = boxes[..., -len(shape) :].transpose(1, 2, 0).copy()
    for index, bound in enumerate([*low, *high]):
        yield f"bbox-{index}", bound
    yield "touches_frame", ((low.T == 0) | (shape == high.T)).any(axis=1)


def _intensity_columns(numbers: Labels, count: int, intensities: NDArray[Any]) -> Columns:
    channels = [tallies.Intensities(count) for _ in range(intensities.shape[-1])]

    def add(rows: slice) -> None:
        for index, channel in enumerate(channels):
            channel.add(numbers[rows].ravel(), intensities[rows, ..., index].astype(float).ravel())

    in_blocks(add, numbers.shape, 1)
    for index, channel in enumerate(channels):
        suffix = f"-{index}" if len(channels) > 1 else ""
        for name, column in channel.statistics().items():
            yield f"intensity_{name}{suffix}", column
