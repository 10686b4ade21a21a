"""Collections of images: telling one image from many, and channels from space."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from contourfit._core.threads import map_zipped
from contourfit._typing import Floats, Labels, Output, Spacing
from contourfit.images.image import (
    Image,
    as_real_array,
    as_spacing,
    as_training_labels,
    check_dimensions,
    image_of,
)

#: A sequence of images, an array whose first axis counts images, or one bare image.
Collection = ArrayLike | Iterable[ArrayLike]

DTYPES: dict[Output, Any] = {"mask": np.bool_, "probability": np.float32, "labels": np.int32}

_MOST_COLOURS = 4  # RGBA
_FEW_PAIRS = 100  # of neighbouring pixels: too few to tell an image from a mask


@dataclass(frozen=True)
class Layout:
    """The axes that all images of one model share."""

    ndim: int
    channel_axis: int | None
    n_channels: int

    @property
    def array_ndim(self) -> int:
        return self.ndim + (self.channel_axis is not None)

    def check(self, shape: tuple[int, ...], name: str) -> tuple[int, ...]:
        """Refuse an array of this shape unless it is one such image. Return its spatial shape."""
        if self.channel_axis is None:
            if len(shape) == self.ndim:
                return shape
        elif len(shape) == self.ndim + 1 and shape[self.channel_axis] == self.n_channels:
            axis = self.channel_axis % len(shape)
            return shape[:axis] + shape[axis + 1 :]
        channels = f"{self.n_channels} channels on axis {self.channel_axis}"
        raise ValueError(
            f"{name} has shape {shape}, but this model's images are {self.ndim}-D with "
            f"{'no channel axis' if self.channel_axis is None else channels}"
        )

    def parse(
        self, values: ArrayLike, spacing: Spacing, name: str = "the image", n_threads: int = 1
    ) -> Image:
        array = as_real_array(values, name)
        self.check(array.shape, name)
        return image_of(array, self.channel_axis, spacing, name, n_threads)


@dataclass(frozen=True)
class Batch:
    """The images of a collection, unchecked, and the form in which to return their results."""

    items: Sequence[Any]
    bare: bool = False
    stacked: bool = False
    names: Sequence[str] = ()  #: for a part of a larger collection

    def name(self, index: int) -> str:
        if self.names:
            return self.names[index]
        return "the image" if self.bare else f"image {index}"

    def sizes(self) -> list[float]:
        """How many values each image has; infinite where that is not known."""
        if self.stacked:
            return [self.items[0].size] * len(self.items)
        sizes = (math.prod(getattr(item, "shape", [math.inf])) for item in self.items)
        return [math.inf if math.isnan(size) else size for size in sizes]

    def blank_results(self, layout: Layout, output: Output) -> NDArray[Any]:
        """An array with a place for each image's result."""
        if not self.stacked:
            return np.empty(len(self.items), dtype=object)  # which cross_val_predict accepts
        shape = layout.check(self.items[0].shape, self.name(0))
        return np.empty((len(self.items), *shape), DTYPES[output])


def as_batch(collection: Collection, array_ndim: int | None, noun: str = "images") -> Batch:
    """Split a collection whose items have `array_ndim` axes; None guesses that from the shape."""
    values: Any = collection
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"{noun} must be an array or a list of arrays, not {type(values).__name__}")
    if getattr(values, "dtype", object) == object:  # noqa: E721
        items = list(values)
        if not items:
            raise ValueError(f"the collection of {noun} is empty")
        if not (isinstance(items[0], list) and np.ndim(items[0][:1]) == 1):
            return Batch(items)
        values = items  # rows of numbers, not images
    array = as_real_array(values, f"the array of {noun}")
    if array.ndim <= (array_ndim or 2) or _is_picture(array.shape):
        return Batch([array], bare=True)
    return Batch(list(array), stacked=True)


def _is_picture(shape: tuple[int, ...]) -> bool:
    """Whether this is far likelier (rows, columns, channels) than a stack or a volume."""
    return len(shape) == 3 and shape[-1] <= _MOST_COLOURS and shape[-1] < min(shape[:2])


def check_paired(images: Sequence[Any], masks: Sequence[Any]) -> None:
    if len(images) != len(masks):
        raise ValueError(f"there are {len(images)} images but {len(masks)} masks")


@dataclass(frozen=True)
class TrainingSet:
    """Checked training images of one layout, with their labels unless there are no masks."""

    images: list[Image]
    labels: list[Labels]
    layout: Layout

    def to_arrays(self) -> tuple[list[Floats], list[Labels]]:
        """The images, and masks of -1, 0 and 1, for a user's own model."""
        return [x.to_array() for x in self.images], [np.sign(labels) for labels in self.labels]


def as_training_set(
    images: Collection,
    masks: Collection | None,
    *,
    channel_axis: int | None = None,
    spacing: ArrayLike | None = None,
    n_threads: int = 1,
) -> TrainingSet:
    """Check the arguments of `fit`, and find the channel axis."""
    if channel_axis is not None and not isinstance(channel_axis, Integral):
        raise TypeError(f"channel_axis must be an integer or None, not {channel_axis!r}")
    if masks is None:
        batch = as_batch(images, None if channel_axis is None else 3)
        mask_shape = None
    else:
        mask_batch = as_batch(masks, None, "masks")
        batch = as_batch(images, 3 if mask_batch.bare else None)
        check_paired(batch.items, mask_batch.items)
        mask_shape = as_real_array(mask_batch.items[0], f"the mask of {batch.name(0)}").shape
    shape = as_real_array(batch.items[0], batch.name(0)).shape
    layout = _find_layout(shape, mask_shape, channel_axis, batch.name(0))
    check_dimensions(shape, layout.channel_axis, batch.name(0))
    sizes = as_spacing(spacing, layout.ndim)
    parsed = [layout.parse(x, sizes, batch.name(i), n_threads) for i, x in enumerate(batch.items)]
    if masks is None:
        return TrainingSet(parsed, [], layout)
    labels = map_zipped(as_training_labels, mask_batch.items, parsed, n_threads=n_threads)
    if all(map(_is_shaded, labels)):
        raise ValueError(
            "the training masks look like images, since most neighbouring pixels of their objects "
            "differ in value; images come first, then masks"
        )
    if not any((label > 0).any() for label in labels):
        raise ValueError(
            "the training masks hold only one class: none has a foreground pixel (> 0)"
        )
    if not any((label == 0).any() for label in labels):
        raise ValueError("the training masks hold only one class: none has a background pixel (0)")
    return TrainingSet(parsed, labels, layout)


def _is_shaded(labels: Labels) -> bool:
    left, right = labels[..., :-1], labels[..., 1:]
    inside = (left > 0) & (right > 0)
    differing = np.count_nonzero(inside & (left != right))
    return bool(differing > max(np.count_nonzero(inside) / 2, _FEW_PAIRS))


def _find_layout(
    shape: tuple[int, ...], mask_shape: tuple[int, ...] | None, axis: int | None, name: str
) -> Layout:
    if mask_shape is not None and _is_picture(mask_shape):
        raise ValueError(
            f"the mask of {name} has shape {mask_shape}, which looks like a picture with channels. "
            "Give each pixel one label: mask[..., 0], or for colours mask[..., :3].any(axis=-1). "
            "If it is a thin volume, put its short axis first."
        )
    if axis is None and mask_shape is None:
        axis = -1 if len(shape) > 2 and shape[-1] <= _MOST_COLOURS else None
    elif axis is None and shape != mask_shape:
        axes = [a for a in range(len(shape)) if shape[:a] + shape[a + 1 :] == mask_shape]
        if not axes:
            raise ValueError(f"{name} has shape {shape}, but its mask has shape {mask_shape}")
        if len(axes) > 1:
            raise ValueError(
                f"{name} has shape {shape} and its mask {mask_shape}, so its channels could be on "
                f"any of the axes {axes}; say which with channel_axis="
            )
        axis = -1 if axes[0] == len(shape) - 1 else axes[0]
    if axis is None:
        return Layout(len(shape), None, 1)
    if not -len(shape) <= axis < len(shape):
        raise ValueError(f"channel_axis={axis} is out of range for {name}, of shape {shape}")
    return Layout(len(shape) - 1, int(axis), shape[axis])
