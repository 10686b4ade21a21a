"""Metrics of the foreground as a whole."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import binary_erosion
from scipy.spatial import KDTree

from contourfit.images.image import as_spacing
from contourfit.objects.labels import as_label_image


def as_comparable(truth: ArrayLike, predicted: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    """Check two label images, and make background of the pixels that are left out."""
    true = as_label_image(truth, "the true mask")
    found = as_label_image(predicted, "the predicted mask")
    if true.shape != found.shape:
        raise ValueError(
            f"the true mask has shape {true.shape}, but the predicted mask has shape {found.shape}"
        )
    left_out = np.ma.getmask(truth) | np.ma.getmask(predicted)
    if true.dtype.kind == "i":
        left_out = left_out | (true < 0)
    return (true * ~left_out, found * ~left_out) if left_out.any() else (true, found)


def dice(truth: ArrayLike, predicted: ArrayLike) -> float:
    """Twice the overlap of two masks, over the sum of their areas. Two empty masks score 1."""
    overlap, total = _overlap_and_total(truth, predicted)
    return 2 * overlap / total if total else 1.0


def iou(truth: ArrayLike, predicted: ArrayLike) -> float:
    """The overlap of two masks, over their union. Two empty masks score 1."""
    overlap, total = _overlap_and_total(truth, predicted)
    return overlap / (total - overlap) if total else 1.0


def boundary_distance(
    truth: ArrayLike, predicted: ArrayLike, *, spacing: ArrayLike | None = None
) -> float:
    """The mean distance from the boundary pixels of both masks to the other's boundary.

    A boundary pixel is a foreground pixel with a face on the background or the frame. The result
    is in the units of `spacing`; it is 0 for two empty masks and infinite for one.
    """
    return float(np.concatenate(_boundary_gaps(truth, predicted, spacing)).mean())


def hausdorff_distance(
    truth: ArrayLike,
    predicted: ArrayLike,
    *,
    spacing: ArrayLike | None = None,
    percentile: float = 95,
) -> float:
    """The distance within which `percentile` % of each boundary lies from the other.

    Raising `percentile` gives stray pixels more say; 100 is the classical Hausdorff distance.
    Boundaries, units and empty masks are as in `boundary_distance`.
    """
    gaps = _boundary_gaps(truth, predicted, spacing)
    if np.isinf(gaps[0][0]):
        return np.inf
    return float(max(np.percentile(one_way, percentile) for one_way in gaps))


def _overlap_and_total(truth: ArrayLike, predicted: ArrayLike) -> tuple[int, int]:
    true, found = (labels > 0 for labels in as_comparable(truth, predicted))
    total = np.count_nonzero(true) + np.count_nonzero(found)
    return int(np.count_nonzero(true & found)), int(total)


def _boundary_gaps(
    truth: ArrayLike, predicted: ArrayLike, spacing: ArrayLike | None
) -> list[NDArray[np.float64]]:
    """The distance from each boundary pixel to the other boundary, in both directions."""
    true, found = (
        _boundary_pixels(labels > 0) * as_spacing(spacing, labels.ndim)
        for labels in as_comparable(truth, predicted)
    )
    if not (len(true) and len(found)):
        return [np.array([np.inf if len(true) or len(found) else 0.0])] * 2
    return [KDTree(found).query(true)[0], KDTree(true).query(found)[0]]


def _boundary_pixels(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    return np.argwhere(mask & ~binary_erosion(mask))
