"""The learned edge map of one object in a box: a cascade of networks that read along rays."""

import math
from dataclasses import dataclass

import numpy as np

from contourfit._core import rays
from contourfit._core.density import edge_kernels
from contourfit._typing import Floats, Points, Reals
from contourfit.images.image import Image
from contourfit.snake.curves import Curves
from contourfit.snake.edges import Edges
from contourfit.snake.planes import is_blank, mixed_planes
from contourfit.snake.views import Patch

_ZOOMS = (0.7, 1.0, 1.5, 2.2)


@dataclass(frozen=True, eq=False)
class BoxEdgeMap:
    """Each stage reads rays across the last one's outline, and says where they leave the object."""

    mixing: Reals  #: (components, channels)
    stages: Floats  #: for each, networks that give the log odds of being inside
    stiffness: float  #: the most that leaves the training outlines as they are
    log_size_range: tuple[float, float]  #: of the training boxes
    margin: float  #: their median, as a share of the object's size
    from_crops: bool  #: whether the training images were themselves boxes

    def __post_init__(self) -> None:
        if not (self.mixing.size and len(self.stages) and 0 <= self.stiffness <= 1e3):
            raise ValueError("the box model's settings are not ones that fit could have chosen")

    def edges(self, image: Image, n_threads: int, *, one: bool = True) -> Edges:
        """The edge of the object that the whole image is a box around."""
        outline = None if is_blank(image) else self._outline(image)[0]
        return _edges_along(outline, image, n_threads)

    def edges_near(self, curve: Curves, image: Image, n_threads: int) -> Edges:
        """The edge of the object that a closed curve lies in or around.

        Boxes of several sizes are drawn around the curve, and redrawn around their results. The
        surest outline wins, unless it has strayed from the curve.
        """
        best, least = None, np.inf
        for zoom in _ZOOMS:
            outline = curve.points
            for growth in (zoom, 1, 1):
                box = Curves.single(outline).box(image.shape, growth * (1 + 2 * self.margin))
                crop = image.crop(box)
                outline, doubt = self._outline(crop)
                outline += [part.start for part in box]
            doubt *= np.exp(_straying(outline, curve.points))
            if doubt < least and not is_blank(crop):
                best, least = outline, doubt
        return _edges_along(best, image, n_threads)

    def _outline(self, image: Image) -> tuple[Points, float]:
        """The outline, and the doubt about it as a share of its radius."""
        height, width = image.shape
        patch = Patch.of(mixed_planes(image, self.mixing), image.shape)
        down, across = math.log(height * image.spacing[0]), math.log(width * image.spacing[1])
        log_size = min(max((down + across) / 2, self.log_size_range[0]), self.log_size_range[1])
        aspect = (down - across) / 2
        log_sides = log_size + aspect, log_size - aspect
        return rays.outline(
            self.stages, patch.planes, patch.steps, image.shape, log_sides, self.stiffness
        )


def _straying(outline: Points, curve: Points) -> float:
    """How far an outline differs from a curve in place and size, relative to its own size."""
    size, other_size = (np.ptp(points, axis=0).mean() + 1 for points in (outline, curve))
    apart = np.linalg.norm(outline.mean(axis=0) - curve.mean(axis=0))
    return float(4 * apart / size + abs(np.log(size / other_size)))


def _edges_along(outline: Points | None, image: Image, n_threads: int) -> Edges:
    curves = Curves.none() if outline is None else Curves.single(outline).resampled()
    samples = edge_kernels(curves.points, np.ones(len(curves.points)), 1.0, False, n_threads)
    return Edges(image, samples, lambda: curves, n_threads)
