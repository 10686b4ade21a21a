"""Label images whose values may be large and sparse."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from skimage.measure import label

from contourfit._typing import Labels, Mask
from contourfit.images.image import as_real_array, check_whole


def as_label_image(values: ArrayLike, name: str = "the labels") -> NDArray[Any]:
    """Check a user's labels. Return integers, with background for masked pixels."""
    labels = np.ma.filled(as_real_array(values, name), 0)
    check_whole(labels, name)
    if labels.dtype.kind == "f":
        return labels.astype(np.int64)
    return labels.view(np.uint8) if labels.dtype == bool else labels


def is_binary(labels: NDArray[Any]) -> bool:
    """Whether all the foreground has one value, so that nothing tells its objects apart."""
    return not np.any((labels > 0) & (labels < labels.max()))


def components(labels: NDArray[Any]) -> Labels:
    """Number the connected patches of each positive value. Diagonal neighbours are connected."""
    return label(np.where(labels > 0, labels, 0)).astype(np.int32, copy=False)


def seams(labels: Labels) -> Mask:
    """The pixels of objects that share a face with another object."""
    found = np.zeros(labels.shape, bool)
    for axis in range(labels.ndim):
        along, out = labels.swapaxes(0, axis), found.swapaxes(0, axis)
        meet = (along[1:] != along[:-1]) & (along[1:] > 0) & (along[:-1] > 0)
        out[1:] |= meet
        out[:-1] |= meet
    return found


def renumber(labels: NDArray[Any]) -> tuple[Labels, NDArray[Any]]:
    """Number the positive values from 1, in order. Also return those values."""
    (runs,), lengths = run_lengths(labels)
    numbers, values = rank_positive(runs)
    return np.repeat(numbers, lengths).reshape(labels.shape), values


def rank_positive(labels: NDArray[Any]) -> tuple[Labels, NDArray[Any]]:
    """`renumber`, for a short list of labels."""
    numbers, positive = np.zeros(len(labels), np.int32), labels > 0
    values, ranks = np.unique(labels[positive], return_inverse=True)
    numbers[positive] = ranks + 1
    return numbers, values


def overlaps(first: Labels, second: Labels) -> csr_array:
    """Count the pixels that have label i in `first` and j in `second`, as a sparse table."""
    pairs, lengths = run_lengths(first, second)
    return csr_array((lengths, tuple(pairs)))


def run_lengths(*images: NDArray[Any]) -> tuple[list[NDArray[Any]], NDArray[np.intp]]:
    """The values and lengths of the stretches where no image changes: far fewer than pixels."""
    flats = [image.ravel() for image in images]
    changes = np.zeros(flats[0].size, bool)
    changes[0] = True
    for flat in flats:
        changes[1:] |= flat[1:] != flat[:-1]
    starts = np.flatnonzero(changes)
    return [flat[starts] for flat in flats], np.diff(starts, append=flats[0].size)
