"""Boxes around single objects, resampled to one size, and varied copies of them to train on."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import find_objects

from contourfit._core import rays
from contourfit._core.rays import SIZE
from contourfit._core.threads import map_zipped
from contourfit._typing import Floats, Labels, Points, Reals
from contourfit.images.filters import halve
from contourfit.images.image import Box, Image
from contourfit.objects.labels import components
from contourfit.snake.curves import Curves
from contourfit.snake.planes import mixed_planes

TYPICAL_MARGIN = 0.35  #: around an object in a box, as a share of its size

_GRID = (2 * np.arange(SIZE, dtype=np.float32) + 1) / SIZE - 1
_LEAST_SIDE = 3  # pixels; a smaller object has no shape to learn
_LOOSENESS, _UNEVENNESS = (0.03, 1.1), (0.65, 1.35)  # margins, as shares of the object's size
_ANY_LOOSENESS = 0.05  # the share of such boxes, when training shows how the user draws them
_UPRIGHT = 0.5  # the share of boxes that are not turned
_NEIGHBOURS, _SHADOWS = 2, 4
_SHADOW_DEPTH = 2.0
_GAMMA_SPREAD = 0.3


class Instance(NamedTuple):
    """One labelled object of a training image."""

    image: Image
    labels: Labels
    value: int
    extent: Box

    def box(self, margin: float) -> Box:
        return grown(self.extent, margin, self.image.shape)

    def is_clear_of_frame(self) -> bool:
        parts = zip(self.extent, self.image.shape, strict=True)
        return all(part.start > 0 and part.stop < size for part, size in parts)


def grown(box: Box, margin: float, shape: tuple[int, ...]) -> Box:
    """Add a share of a box's size to each side, within the frame."""
    extras = [2 + int(margin * (part.stop - part.start)) for part in box]
    return tuple(
        slice(max(part.start - extra, 0), min(part.stop + extra, size))
        for part, extra, size in zip(box, extras, shape, strict=True)
    )


def whole_objects(
    images: Sequence[Image], labels: Sequence[Labels], n_threads: int
) -> list[Instance]:
    """The objects that are labelled all round, and clear of the frame unless none is."""
    found = list(chain(*map_zipped(_labelled_all_round, images, labels, n_threads=n_threads)))
    return [instance for instance in found if instance.is_clear_of_frame()] or found


def _labelled_all_round(image: Image, mask: Labels) -> list[Instance]:
    objects, has_gaps = components(mask), mask.min() < 0
    found = (Instance(image, objects, *pair) for pair in enumerate(find_objects(objects), 1))
    return [
        instance
        for instance in found
        if min(part.stop - part.start for part in instance.extent) >= _LEAST_SIDE
        and not (has_gaps and np.mean(mask[instance.box(0)] < 0) >= 0.05)
    ]


@dataclass(frozen=True, eq=False)
class Patch:
    """Part of an image, halved until views of it do not alias."""

    planes: Floats
    steps: tuple[int, int]  #: the image's pixels per pixel of `planes`

    @classmethod
    def of(cls, planes: Floats, span: Sequence[float] | Reals) -> Patch:
        """`span` is the size in pixels of the boxes that will be viewed."""
        steps = 1, 1
        while 2 in (halved := [1 + (span[k] > 1.5 * SIZE * steps[k]) for k in (0, 1)]):
            planes = np.stack([halve(plane, halved) for plane in planes])
            steps = steps[0] * halved[0], steps[1] * halved[1]
        return cls(planes, steps)

    def view(self, centre: ArrayLike, axes: ArrayLike) -> Floats:
        """Sample at `centre` + `axes` @ (y, x), for a view's coordinates y and x."""
        return rays.view(self.planes, centre, axes, self.steps)


class Scenes(NamedTuple):
    """Views of redrawn boxes."""

    views: Floats  #: (n, channels, SIZE, SIZE)
    masks: Floats  #: (n, 1, SIZE, SIZE): the share of each pixel that the object covers
    log_sides: Floats  #: (n, 2): of the boxes, in the units of the spacing


@dataclass(frozen=True, eq=False)
class Subject:
    """A training object with its surroundings. The last plane of the patch is its mask."""

    patch: Patch
    outline: Points
    spacing: Reals
    background: Floats  #: (channels, 1, 1)
    contrast: Floats  #: likewise: each channel's spread, signed as the object differs

    @classmethod
    def of(cls, instance: Instance, mixing: Reals) -> Subject:
        box = instance.box(1.5)
        planes = mixed_planes(instance.image.crop(box), mixing)
        mask = instance.labels[box] == instance.value
        outline = Curves.around(mask).points
        near = grown(find_objects(mask.view(np.uint8))[0], 0.4, mask.shape)
        values, inside = planes[:, *near], mask[near]
        background = np.median(values[:, ~inside | inside.all()], axis=1)
        contrast = np.copysign(values.std(axis=(1, 2)), values[:, inside].mean(axis=1) - background)
        return cls(
            Patch.of(np.concatenate([planes, mask[None]]), 1.7 * np.ptp(outline, axis=0)),
            outline[:: len(outline) // 200 + 1],
            np.array(instance.image.spacing),
            background[:, None, None],
            contrast[:, None, None] + np.float32(1e-9),
        )

    def extent(self, angle: float) -> tuple[Points, Reals]:
        """The centre and the half-axes of the tightest box at an angle."""
        cos, sin = np.cos(angle), np.sin(angle)
        turn = np.array([[cos, -sin], [sin, cos]])
        along = self.outline * self.spacing @ turn
        low, high = along.min(axis=0), along.max(axis=0)
        centre, axes = turn @ (low + high) / 2, turn * (high - low) / 2
        return centre / self.spacing, axes / self.spacing[:, None]


def drawn_margins(instances: Sequence[Instance]) -> Reals | None:
    """The margins of crops, as shares of their objects' sizes; None if these are whole frames."""
    margins = np.array([
        gap / (part.stop - part.start)
        for instance in instances
        for part, size in zip(instance.extent, instance.image.shape, strict=True)
        for gap in (part.start, size - part.stop)
    ])  # fmt: skip
    return margins if np.quantile(margins, 0.75) <= _LOOSENESS[1] else None


def draw_scenes(
    subjects: Sequence[Subject], margins: Reals | None, count: int, rng: np.random.Generator
) -> Scenes:
    """Redraw boxes around random subjects, with `margins` like those given or of any looseness.

    A dozen clean objects teach a network that all that is bright is object. Touching neighbours,
    shadows and a random tone curve make it weigh the evidence instead.
    """
    scenes = zip(*(_draw(subjects, margins, rng) for _ in range(count)), strict=True)
    return Scenes(*map(np.array, scenes))


def _draw(
    subjects: Sequence[Subject], margins: Reals | None, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    subject = subjects[int(rng.integers(len(subjects)))]
    if margins is None or rng.random() < _ANY_LOOSENESS:
        before, after = rng.uniform(*_LOOSENESS) * rng.uniform(*_UNEVENNESS, (2, 2))
    else:
        before, after = rng.choice(margins, (2, 2))
    # The box, in coordinates that run from -1 to 1 across the object.
    shift, zoom = after - before, 1 + before + after
    centre, axes = subject.extent(0 if rng.random() < _UPRIGHT else rng.uniform(0, np.pi))
    axes = axes * rng.choice([-1, 1], 2)
    sampled = subject.patch.view(centre + axes @ shift, axes * zoom)
    view, mask = sampled[:-1], sampled[-1:]

    for _ in range(rng.binomial(_NEIGHBOURS, 0.5)):
        other, angle = subjects[int(rng.integers(len(subjects)))], rng.uniform(0, 2 * np.pi)
        size, gain = np.exp(rng.normal(0, (0.35, 0.8)))
        place = np.array([np.sin(angle), np.cos(angle)]) * (1 + size) * rng.uniform(0.75, 1.15)
        other_centre, other_axes = other.extent(rng.uniform(0, 2 * np.pi))
        other_axes /= size
        pasted = other.patch.view(other_centre + other_axes @ (shift - place), other_axes * zoom)
        gain *= np.linalg.norm(subject.contrast) / np.linalg.norm(other.contrast)
        values = subject.background + float(gain) * (pasted[:-1] - other.background)
        view += pasted[-1] * (1 - mask) * (values - view)

    depths = rng.normal(0, _SHADOW_DEPTH * rng.exponential(), (_SHADOWS, 1))
    places, widths = rng.uniform(-1.6, 1.6, (2, _SHADOWS, 1)), rng.uniform(0.15, 0.8, (_SHADOWS, 1))
    at = (shift[:, None] + zoom[:, None] * _GRID)[:, None]
    down, across = np.exp(-0.5 * ((at - places) / widths) ** 2)
    view += subject.contrast * ((depths * down).T @ across).astype(np.float32)
    view -= view.min(axis=(1, 2), keepdims=True)
    view **= float(np.exp(rng.normal(0, _GAMMA_SPREAD)))
    sides = 2 * zoom * np.linalg.norm(axes * subject.spacing[:, None], axis=0)
    return view, mask, np.log(sides, dtype=np.float32)
