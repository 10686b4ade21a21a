"""One checked image, and the masks and seeds that go with it."""

import math
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from contourfit._core.blocks import in_blocks
from contourfit._core.exposure import extremes
from contourfit._core.memory import empty
from contourfit._typing import Floats, Labels, Mask, Spacing
from contourfit.images.exposure import Exposure, measure_exposure
from contourfit.images.smearing import is_smeared, sharpened

UNLABELLED = -1
BACKGROUND_SEED = 1  #: seeds below this are unmarked, and seeds above it are objects

_MAX_ANISOTROPY = 10_000
_SMALL = 1 << 17  # values, for which sharing a conversion out costs more than it does

Box = tuple[slice, ...]


class Whole(NamedTuple):
    """What a crop or tile knows of the image that it was cut from."""

    shape: tuple[int, ...]
    origin: tuple[int, ...]  #: where the crop's first pixel lies
    exposure: Exposure


@dataclass(frozen=True)
class Image:
    """An image in the one form that every layer works on."""

    #: (channels, *shape), C-contiguous and finite; 0 outside `valid`. May be the user's memory.
    planes: Floats
    valid: Mask | None  #: the region of interest; None when that is the whole frame
    spacing: Spacing
    name: str = "the image"  #: what error messages call it
    cut_from: Whole | None = None
    _ranges: list[tuple[float, float]] = field(default_factory=list, init=False)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.planes.shape[1:]

    @property
    def ndim(self) -> int:
        return self.planes.ndim - 1

    @property
    def size(self) -> int:
        return self.planes[0].size

    @property
    def n_channels(self) -> int:
        return len(self.planes)

    @property
    def valid_bytes(self) -> NDArray[np.uint8] | None:
        """`valid`, as the core reads it."""
        return None if self.valid is None else self.valid.view(np.uint8)

    @property
    def whole(self) -> Whole:
        if self.cut_from is None:
            exposure = measure_exposure(self.planes, self.valid)
            object.__setattr__(self, "cut_from", Whole(self.shape, (0,) * self.ndim, exposure))
        assert self.cut_from is not None
        return self.cut_from

    def ranges(self, n_threads: int = 1) -> list[tuple[float, float]]:
        """Each plane's least and greatest value, which are found once."""
        if not self._ranges:
            self._ranges[:] = extremes(self.planes, n_threads)
        return self._ranges

    def crop(self, box: Box) -> Image:
        """A part of the image, which is still normalised as the whole is."""
        origin = [at + (part.start or 0) for at, part in zip(self.whole.origin, box, strict=True)]
        return replace(
            self,
            planes=np.ascontiguousarray(self.planes[:, *box]),
            valid=None if self.valid is None else np.ascontiguousarray(self.valid[box]),
            cut_from=self.whole._replace(origin=tuple(origin)),
        )

    def to_array(self) -> Floats:
        """A copy as users write images: channels last or absent, masked outside `valid`."""
        values = np.moveaxis(self.planes, 0, -1).copy()
        if self.valid is not None:
            values = np.ma.masked_array(values, np.repeat(~self.valid, self.n_channels))
        return values[..., 0] if self.n_channels == 1 else values


def as_real_array(values: ArrayLike, name: str) -> NDArray[Any]:
    """Return a non-empty array of real numbers, keeping a masked array masked."""
    try:
        array = values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from error
    if array.dtype.kind not in "buif":
        raise TypeError(f"{name} must be an array of real numbers, but has dtype {array.dtype}")
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}")
    return array


def as_spacing(spacing: ArrayLike | None, ndim: int) -> Spacing:
    """Return one positive pixel size per axis."""
    if spacing is None:
        return (1.0,) * ndim
    array = as_real_array(spacing, "spacing")
    sizes = tuple(map(float, array.ravel().tolist())) * (1 if array.ndim else ndim)
    if array.ndim > 1 or len(sizes) != ndim or not all(1e-12 <= size <= 1e12 for size in sizes):
        raise ValueError(
            f"spacing must be one positive number (1e-12 to 1e12), or one for each of the image's "
            f"{ndim} axes, not {spacing!r}"
        )
    if max(sizes) > _MAX_ANISOTROPY * min(sizes):
        raise ValueError(
            f"spacing {spacing!r} differs over {_MAX_ANISOTROPY} times between axes; are all in "
            "the same units?"
        )
    return sizes


def as_image(
    values: ArrayLike,
    *,
    channel_axis: int | None = None,
    spacing: ArrayLike | None = None,
    name: str = "the image",
    n_threads: int = 1,
) -> Image:
    """Check a user's array. A pixel that is masked in any channel is outside the region."""
    array = as_real_array(values, name)
    ndim = check_dimensions(array.shape, channel_axis, name)
    return image_of(array, channel_axis, as_spacing(spacing, ndim), name, n_threads)


def check_dimensions(shape: tuple[int, ...], channel_axis: int | None, name: str) -> int:
    """Return the number of spatial axes, if it is one that an image can have."""
    ndim = len(shape) - (channel_axis is not None)
    if ndim not in (2, 3):
        raise ValueError(
            f"{name} must be 2-D or 3-D, but has shape {shape} with channel_axis={channel_axis}"
        )
    return ndim


def image_of(
    array: NDArray[Any], channel_axis: int | None, spacing: Spacing, name: str, n_threads: int
) -> Image:
    """`as_image`, where only the pixels' values have yet to be checked."""
    array = array[None] if channel_axis is None else np.moveaxis(array, channel_axis, 0)
    planes, valid = np.asarray(array), None
    if isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array):
        valid = np.ascontiguousarray(~np.ma.getmaskarray(array).any(axis=0))
    if valid is not None or planes.dtype != np.float32 or not planes.flags.c_contiguous:
        planes = _converted(planes, valid, n_threads)
    image = Image(planes, valid, spacing, name)
    if any(math.isnan(low) for low, _ in image.ranges(n_threads)):
        where = tuple(np.argwhere(~np.isfinite(planes))[0, 1:].tolist())
        raise ValueError(
            f"{name} holds NaN, infinity or a value beyond float32's range, first at {where}. "
            "To leave such pixels out, pass numpy.ma.masked_invalid(image)."
        )
    return image


def _converted(channels: NDArray[Any], valid: Mask | None, n_threads: int) -> Floats:
    """A C-contiguous float32 copy, with 0 outside `valid`."""
    if valid is None and channels.size <= _SMALL and channels.itemsize <= 4:
        return channels.astype(np.float32, order="C")
    planes = empty(channels.shape, np.float32)

    def convert(rows: slice) -> None:
        with np.errstate(over="ignore") if channels.itemsize > 4 else nullcontext():
            planes[:, rows] = channels[:, rows]
        if valid is not None:
            np.copyto(planes[:, rows], 0, where=~valid[rows])

    in_blocks(convert, planes.shape[1:], n_threads)
    return planes


def as_pixel_values(values: ArrayLike, image: Image, name: str) -> Floats:
    """Check what a user's model returned: a finite number for each pixel of the region."""
    array = as_real_array(values, name)
    if array.shape != image.shape:
        raise ValueError(f"{name} has shape {array.shape}, but the image's shape is {image.shape}")
    if image.valid is not None:
        array = np.ma.masked_array(array, ~image.valid)
    return as_image(array, name=name).planes[0]


def as_training_labels(mask: ArrayLike, image: Image) -> Labels:
    """Check a training mask: 0 is background, positive values are objects, -1 is unlabelled."""
    name = f"the mask of {image.name}"
    labels = _as_labels(mask, image.shape, name, lowest=UNLABELLED)
    if getattr(mask, "dtype", None) == np.uint8 and labels.min() >= 0 and is_smeared(labels):
        sharp = sharpened(labels)
        labels = labels if sharp is None else sharp.astype(np.int32)
    return labels if image.valid is None else np.where(image.valid, labels, UNLABELLED)


def as_seeds(seeds: ArrayLike, shape: tuple[int, ...]) -> Labels:
    """Check seeds: 0 is unmarked, 1 is background, 2 and up are objects."""
    if as_real_array(seeds, "seeds").dtype == bool:
        raise TypeError("seeds must be integers (0 unmarked, 1 background, 2 object), not bool")
    return _as_labels(seeds, shape, "seeds", lowest=0)


def check_whole(labels: NDArray[Any], name: str) -> None:
    if labels.dtype.kind == "f" and not np.all(np.isfinite(labels) & (labels == labels.round())):
        raise ValueError(f"{name} must hold whole numbers, but has fractions, NaN or infinity")


def _as_labels(values: ArrayLike, shape: tuple[int, ...], name: str, *, lowest: int) -> Labels:
    """Return int32 labels, with `lowest` where `values` is masked."""
    array = as_real_array(values, name)
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but the image's shape is {shape}")
    labels = np.ma.filled(array, 0)
    check_whole(labels, name)
    if labels.min() < lowest:
        raise ValueError(f"{name} holds {labels.min()}, but no label may be below {lowest}")
    if int(labels.max()) > np.iinfo(np.int32).max:
        ranks = np.searchsorted(np.unique(labels[labels > 1]), labels)
        labels = np.where(labels > 1, ranks + 2, labels)
    labels = np.ascontiguousarray(labels, dtype=np.int32)
    if np.ma.is_masked(array):
        labels = np.where(np.ma.getmaskarray(array), lowest, labels)
    return labels
