"""Choosing the snake's few settings by the Dice that they reach on the training images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from scipy.ndimage import map_coordinates

from contourfit._core.threads import map_threads, map_zipped
from contourfit._typing import Labels, Reals
from contourfit.images.image import Image
from contourfit.metrics import dice, object_score
from contourfit.objects import split_at_necks
from contourfit.objects.labels import components
from contourfit.snake.classical import ClassicalEdgeMap
from contourfit.snake.curves import Curves
from contourfit.snake.edges import Edges
from contourfit.snake.run import Run
from contourfit.snake.views import TYPICAL_MARGIN, Instance, drawn_margins

_SCALES = (1.0, 1.5, 3.0, 4.5, 7.0)  # in pixels
_THRESHOLDS = (0.15, 0.3, 0.5)
_FLOORS = (0.35, 0.45, 0.65, 0.75)
_LEAST_GAIN = 5e-4  # in Dice, for a setting to displace the default
_DOUBT = 1.5  # standard errors, likewise
_TRIAL_BOXES = 24
_OFFSET_REACH = 0.25  # of the objects' mean thickness
_TOLERATED_HARM = 0.05  # in object score per image, before splitting is given up


class EdgeMap(Protocol):
    """Finds the edges of an image."""

    def edges(self, image: Image, n_threads: int, *, one: bool = False) -> Edges: ...


Case = tuple[Curves, Image, Labels]


@dataclass(frozen=True)
class Examples:
    """Training images with their labels."""

    images: list[Image]
    labels: list[Labels]
    one: bool  #: whether each shows one object
    n_threads: int

    def score(self, model: EdgeMap) -> float:
        """The mean Dice."""
        return float(self._dices(self._outlined(model), 0.0).mean())

    def assess[Model: EdgeMap](self, model: Model) -> tuple[Reals, Model]:
        """Fit a model's offset, and return each image's Dice with it, and the model.

        Without the offset, a search would prefer noisy settings that happen to bulge outwards.
        The model is a frozen dataclass with an `offset`.
        """
        cases = self._outlined(model)
        gaps = np.concatenate(map_threads(lambda case, _: _gaps(*case), cases, self.n_threads))
        step = float(np.median(gaps)) if len(gaps) else 0.0
        plain, moved = self._dices(cases, 0.0), self._dices(cases, step)
        if moved.mean() <= plain.mean():
            return plain, model
        return moved, _changed(model, offset=vars(model)["offset"] + step)

    def search[Model: EdgeMap](self, model: Model, **choices: Sequence[Any]) -> Model:
        """Try each setting's values in turn, and keep the gains that chance does not explain."""
        best, model = self.assess(model)
        for name, values in choices.items():
            for value in values:
                scores, rival = self.assess(_changed(model, **{name: value}))
                gains = scores - best
                if gains.mean() > max(_LEAST_GAIN, _DOUBT * gains.std() / np.sqrt(len(gains))):
                    best, model = scores, rival
        return model

    def boxed(self, instances: list[Instance]) -> Examples:
        """A few of their objects in boxes: the images themselves if they show one each."""
        are_crops = self.one and instances and drawn_margins(instances) is not None
        images, labels = [], []
        for instance in instances[:: len(instances) // _TRIAL_BOXES + 1]:
            box = instance.box(max(instance.image.shape) if are_crops else TYPICAL_MARGIN)
            images.append(instance.image.crop(box))
            labels.append((instance.labels[box] == instance.value).astype(np.int32))
        return Examples(images, labels, True, self.n_threads)

    def part_at_necks(self) -> bool:
        """Whether splitting the true masks at their necks does little or no harm."""

        def gain(image: Image, labels: Labels) -> float:
            objects, mask = components(labels), labels > 0
            parted = object_score(objects, split_at_necks(mask, image.spacing))
            return parted - object_score(objects, components(mask))

        gains = map_zipped(gain, self.images, self.labels, n_threads=self.n_threads)
        return sum(gains) > -_TOLERATED_HARM * len(self.images)

    def _outlined(self, model: EdgeMap) -> list[Case]:
        def outline(image: Image, threads: int) -> Curves:
            return Run(model.edges(image, threads, one=self.one)).history()[-1]

        outlines = map_threads(outline, self.images, self.n_threads)
        return list(zip(outlines, self.images, self.labels, strict=True))

    def _dices(self, cases: list[Case], offset: float) -> Reals:
        def score(case: Case, _: int) -> float:
            curves, image, labels = case
            return dice(labels, curves.offset(offset, image.spacing).mask(image.shape))

        return np.array(map_threads(score, cases, self.n_threads))


def fit_classical(model: ClassicalEdgeMap, examples: Examples) -> ClassicalEdgeMap:
    """Fit the scale, threshold, floor and offset of an edge map."""
    if model.source == "precomputed":
        return examples.search(model, holes=[False], floor=_FLOORS)
    pixel = min(examples.images[0].spacing)
    return examples.search(
        replace(model, split=examples.part_at_necks()),
        holes=[False],
        scale=[pixel * scale for scale in _SCALES],
        threshold=_THRESHOLDS,
        floor=_FLOORS,
    )


def _changed(model: Any, **changes: Any) -> Any:
    """`replace`, for an `EdgeMap`, which type checkers cannot know to be a dataclass."""
    return replace(model, **changes)


def _gaps(curves: Curves, image: Image, labels: Labels) -> Reals:
    """How far outside each point the true outline lies, where a short normal crosses that."""
    if not len(curves.points):
        return np.empty(0)
    reach = max(2.0, _OFFSET_REACH * curves.area() / len(curves.points)) * min(image.spacing)
    steps = reach * (np.arange(16) - 7.5) / 8
    normals = curves.normals(image.spacing)
    at = curves.points.T[:, :, None] + normals.T[:, :, None] * steps
    sides = map_coordinates((labels > 0) - 1.0 * (labels == 0), at, order=1, mode="nearest")
    return reach * sides[(sides[:, 0] > 0.5) & (sides[:, -1] < -0.5)].mean(axis=1)
