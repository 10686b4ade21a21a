"""From labels to sub-pixel contours and back."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from contourfit._core import filling, tracing
from contourfit._typing import Indices, Labels, Points
from contourfit.objects.labels import as_label_image, renumber


def find_contours(labels: ArrayLike, cost: ArrayLike | None = None) -> tuple[list[Points], Labels]:
    """Outline every object of a 2-D label image, to a fraction of a pixel.

    Parameters
    ----------
    labels : (rows, columns) array
        One positive value per object.
    cost : array, optional
        Negative inside the objects. Contours are drawn to where it crosses zero.

    Returns
    -------
    contours : list of (n, 2) arrays
        Closed polygons of (row, column), sorted by object, without a repeated point. On screen,
        outer boundaries run anticlockwise and holes clockwise. They are smooth, yet enclose
        exactly their objects' pixel centres. Objects cut by the frame are closed along it.
    contour_labels : ndarray
        The object of each contour.
    """
    numbers, values = renumber(as_label_image(labels))
    if numbers.ndim != 2:
        raise ValueError(f"contours exist in 2-D only, but the labels have shape {numbers.shape}")
    costs = None if cost is None else np.ascontiguousarray(cost, dtype=np.float32)
    points, bounds, owners = tracing.trace(numbers, costs, 1)
    order, ends = np.argsort(owners, kind="stable"), bounds.tolist()
    return [points[ends[i] : ends[i + 1]] for i in order.tolist()], values[owners[order] - 1]


def fill_contours(
    contours: Sequence[ArrayLike], contour_labels: ArrayLike, shape: tuple[int, ...]
) -> Labels:
    """Paint objects from their contours: the inverse of `find_contours`.

    Parameters
    ----------
    contours : sequence of (n, 2) arrays
        Closed polygons of (row, column), in either direction. They may leave the frame.
    contour_labels : array of int
        The object of each contour. A contour inside another of the same object is a hole.
    shape : (int, int)

    Returns
    -------
    labels : ndarray of int32
        The object that holds each pixel's centre. Where objects overlap, the later one wins.
    """
    points, bounds, owners = pack_contours(contours, contour_labels)
    rank_of = {label: rank for rank, label in enumerate(dict.fromkeys(owners))}
    ranks = np.array([rank_of[label] for label in owners], np.int32)
    return filling.fill(shape, np.int32, points, bounds, np.array(owners, np.int32), ranks)


def pack_contours(
    contours: Sequence[ArrayLike], contour_labels: ArrayLike
) -> tuple[Points, Indices, list[int]]:
    """Check a user's polygons. Return the points, bounds and labels of those that are not empty."""
    polygons, owners = [np.empty((0, 2))], []
    for contour, label in zip(contours, np.asarray(contour_labels).tolist(), strict=True):
        polygon = np.asarray(contour, np.float64)
        if polygon.shape[1:] != (2,):
            raise ValueError(f"a polygon must have shape (n, 2), not {polygon.shape}")
        if len(polygon):
            polygons.append(polygon)
            owners.append(label)
    bounds = np.cumsum([len(polygon) for polygon in polygons])
    return np.ascontiguousarray(np.concatenate(polygons)), bounds, owners


def signed_area(contour: Points) -> float:
    """The area within a contour: positive for an outer boundary and negative for a hole."""
    rows, cols = (contour - contour[0]).T
    return float(rows[:-1] @ cols[1:] - rows[1:] @ cols[:-1]) / 2
