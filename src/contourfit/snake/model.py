"""Which edge map serves which image, and how `fit` decides that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from contourfit._typing import Labels
from contourfit.images.collection import TrainingSet
from contourfit.images.image import Image
from contourfit.metrics import dice
from contourfit.snake.box_training import fit_boxes
from contourfit.snake.boxes import BoxEdgeMap
from contourfit.snake.classical import ClassicalEdgeMap
from contourfit.snake.curves import Curves
from contourfit.snake.edges import Edges
from contourfit.snake.fitting import EdgeMap, Examples, fit_classical
from contourfit.snake.learned import LearnedEdgeMap, fit_learned
from contourfit.snake.planes import is_drawing
from contourfit.snake.views import drawn_margins, whole_objects

_CLEAN = 0.98  # a Dice that only images of plain objects allow
_ALONE = 0.95  # a Dice that leaves room for specks, but not for a neighbour
_TIE = 0.002
_FILLED = 0.8  # a Dice between a drawing and its mask that no outline reaches


@dataclass(frozen=True)
class EdgeMaps:
    """The edge maps of a fitted snake."""

    frame: LearnedEdgeMap | ClassicalEdgeMap
    box: BoxEdgeMap | None = None  #: for single objects, where it did better than `frame`
    drawing: ClassicalEdgeMap | None = None  #: for images that are binary edge maps already

    def edges(self, images: list[Image], n_threads: int, *, one: bool) -> Iterator[Edges]:
        """The edges of all objects, or of the central `one`, in an image or a few small ones."""
        is_box = one and self.box is not None and self.box.from_crops
        maps = [self._choose(image, self.box if is_box else None, n_threads) for image in images]
        if isinstance(self.frame, LearnedEdgeMap) and all(each is self.frame for each in maps):
            return self.frame.edges_of_each(images, n_threads, one=one)
        return (each.edges(x, n_threads, one=one) for each, x in zip(maps, images, strict=True))

    def edges_in(self, box: Image, n_threads: int) -> Edges:
        return self._choose(box, self.box, n_threads).edges(box, n_threads, one=True)

    def edges_near(self, curve: Curves, image: Image, n_threads: int) -> Edges:
        chosen = self._choose(image, self.box if curve.closed else None, n_threads)
        if isinstance(chosen, BoxEdgeMap):
            return chosen.edges_near(curve, image, n_threads)
        return chosen.edges(image, n_threads)

    def _choose(self, image: Image, box: BoxEdgeMap | None, n_threads: int) -> EdgeMap:
        if self.drawing is not None and is_drawing(image, n_threads):
            return self.drawing
        return box or self.frame


def fit_edge_maps(
    training: TrainingSet, kind: str, scale: float, *, one: bool, seed: int, n_threads: int
) -> EdgeMaps:
    """Fit the edge maps of a `kind`; without labels, return their defaults."""

    def examples(indices: Sequence[int]) -> Examples:
        images = [training.images[i] for i in indices]
        return Examples(images, [training.labels[i] for i in indices], one, n_threads)

    given, gradient = ClassicalEdgeMap("precomputed"), ClassicalEdgeMap("gradient", scale)
    every = range(len(training.labels))
    if kind == "precomputed":
        return EdgeMaps(fit_classical(given, examples(every)) if every else given)
    if not every:
        return EdgeMaps(gradient, drawing=given)

    drawn = [i for i in every if _draws_outlines(training.images[i], training.labels[i])]
    drawing = fit_classical(given, examples(drawn)) if drawn else None
    pictures = examples(sorted(set(every) - set(drawn)))
    if not any(labels.max() > 0 for labels in pictures.labels):
        return EdgeMaps(gradient, drawing=drawing)
    if kind == "gradient":
        return EdgeMaps(fit_classical(gradient, pictures), drawing=drawing)
    learned, held_out = fit_learned(
        TrainingSet(pictures.images, pictures.labels, training.layout),
        one=one,
        seed=seed,
        n_threads=n_threads,
    )
    score, simpler = held_out.score(learned.outliner), None
    if kind == "auto" and score >= _CLEAN and pictures.score(gradient) >= score - _TIE:
        simpler = gradient  # it is faster, and blind to changes of contrast and lighting
    elif kind == "auto" and score < _CLEAN and _halves_error(pictures.score(given), score):
        simpler = given  # no pixel's surroundings say whether it is inside a hollow outline
    if simpler is not None:
        simpler = fit_classical(simpler, pictures)
        return EdgeMaps(simpler, _fit_box(pictures, pictures, simpler, seed), drawing)
    return EdgeMaps(learned, _fit_box(pictures, held_out, learned.outliner, seed), drawing)


def _fit_box(pictures: Examples, trials: Examples, rival: EdgeMap, seed: int) -> BoxEdgeMap | None:
    """Rays suit compact objects among clutter, and the frame's map suits clean, intricate ones.

    That map fails badly on the rare touching neighbour, so it must win clearly on its `trials`.
    """
    instances = whole_objects(pictures.images, pictures.labels, pictures.n_threads)
    trials = trials.boxed(whole_objects(trials.images, trials.labels, trials.n_threads))
    if not (instances and trials.images):
        return None
    rival_score = trials.score(rival)
    if rival_score >= _CLEAN and not (pictures.one and _finds_others(rival, trials)):
        return None
    margins = drawn_margins(instances) if pictures.one else None
    box = fit_boxes(instances, margins, seed, pictures.n_threads)
    return None if _halves_error(rival_score, pictures.boxed(instances).score(box)) else box


def _finds_others(model: EdgeMap, crops: Examples) -> bool:
    """Whether there are look-alikes beside the objects, which only their place tells apart."""
    return replace(crops, one=False).score(model) < _ALONE


def _halves_error(score: float, other: float) -> bool:
    return 1 - score < (1 - other) / 2


def _draws_outlines(image: Image, labels: Labels) -> bool:
    """Thin binary lines may also be the objects themselves."""
    return is_drawing(image) and dice(labels, image.planes[0] > 0) < _FILLED
