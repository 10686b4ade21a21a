"""Ordered polygons, packed into one array so that thousands of them move in one step."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from skimage.measure import points_in_poly

from contourfit._core import curves as core
from contourfit._core import filling, tracing
from contourfit._typing import Floats, Indices, Labels, Mask, Points, Reals, Spacing
from contourfit.images.image import Box


class Curves(NamedTuple):
    """Curve k is `points[bounds[k]:bounds[k + 1]]`, and outlines the object `owners[k]`."""

    points: Points
    bounds: Indices
    owners: Labels
    closed: bool = True

    @classmethod
    def single(cls, points: Points, *, closed: bool = True) -> Curves:
        bounds = np.array([0, len(points)])
        return cls(np.ascontiguousarray(points), bounds, np.ones(1, np.int32), closed)

    @classmethod
    def none(cls, *, closed: bool = True) -> Curves:
        return cls(np.empty((0, 2)), np.zeros(1, np.intp), np.empty(0, np.int32), closed)

    @classmethod
    def around(
        cls, labels: Labels | Mask, cost: Floats | None = None, n_threads: int = 1
    ) -> Curves:
        """The outlines of objects, placed where `cost` changes sign."""
        return cls(*tracing.trace(labels, cost, n_threads))

    def to_list(self) -> list[Points]:
        return [self.points[first:stop] for first, stop in pairwise(self.bounds.tolist())]

    def moved_to(self, points: Points, bounds: Indices | None = None) -> Curves:
        return Curves(points, self.bounds if bounds is None else bounds, self.owners, self.closed)

    def shifted(self, by: Points | tuple[int, ...]) -> Curves:
        return self.moved_to(self.points + by)

    def resampled(self) -> Curves:
        """The same curves with even steps of about a pixel."""
        return self.moved_to(*core.resampled(self.points, self.bounds, self.closed))

    def normals(self, spacing: Spacing) -> Points:
        """The steps, in pixels, that move each point outwards by one unit of `spacing`."""
        return core.normals(self.points, self.bounds, self.closed, spacing)

    def offset(self, distance: float, spacing: Spacing) -> Curves:
        return self.moved_to(self.points + distance * self.normals(spacing))

    def areas(self) -> Reals:
        """The area within each closed curve: negative for a hole."""
        following = np.arange(1, len(self.points) + 1)
        following[self.bounds[1:] - 1] = self.bounds[:-1]
        return np.add.reduceat(_cross(self.points, self.points[following]), self.bounds[:-1]) / 2

    def area(self) -> float:
        return float(self.areas().sum())

    def box(self, shape: tuple[int, ...], growth: float = 1.0) -> Box:
        """The pixels around the curves, within the frame, after enlarging their extent."""
        low, high = np.array([(axis.min(), axis.max()) for axis in self.points.T]).T
        centre, half = (low + high) / 2, growth * (high - low) / 2
        first = np.clip(centre - half - 1, 0, np.subtract(shape, 1)).astype(int)
        stop = np.clip(centre + half + 3, first + 1, shape).astype(int)
        return tuple(map(slice, first.tolist(), stop.tolist(), strict=True))

    def centres(self) -> Points:
        return np.add.reduceat(self.points, self.bounds[:-1]) / np.diff(self.bounds)[:, None]

    def outer(self) -> Curves:
        """Leave out the holes."""
        return self._only(self.areas() > 0)

    def with_its_holes(self, index: int) -> Curves:
        """Keep one outer curve and the holes within it."""
        kept = self.areas() < 0
        firsts = self.points[self.bounds[:-1][kept]]
        kept[kept] = points_in_poly(
            firsts, self.points[self.bounds[index] : self.bounds[index + 1]]
        )
        kept[index] = True
        return self._only(kept)

    def _only(self, kept: Mask) -> Curves:
        sizes = np.diff(self.bounds)
        bounds = np.concatenate([[0], np.cumsum(sizes[kept])])
        return Curves(self.points[kept.repeat(sizes)], bounds, self.owners[kept])

    def without_loops(self) -> Curves:
        """Cut one open curve short wherever it crosses itself."""
        points, sides = self.points[:-1], np.diff(self.points, axis=0)
        reach = 2 * np.hypot(*sides.T).max()
        i, j = KDTree(points).query_pairs(reach, output_type="ndarray").T
        apart = points[j] - points[i]
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = [_cross(apart, sides[k]) / _cross(sides[i], sides[j]) for k in (j, i)]
        crossed = (j > i + 1) & (np.abs(np.subtract(shares, 0.5)) <= 0.5).all(axis=0)
        if not crossed.any():
            return self
        k = np.argmax((j - i) * crossed)
        meeting = points[i[k]] + shares[0][k] * sides[i[k]]
        cut = np.vstack([self.points[: i[k] + 1], meeting, self.points[j[k] + 1 :]])
        return Curves.single(cut, closed=False).without_loops()

    def labels(self, shape: tuple[int, ...]) -> Labels:
        return filling.fill(shape, np.int32, self.points, self.bounds, self.owners, self.owners)

    def mask(self, shape: tuple[int, ...]) -> Mask:
        return filling.fill(shape, np.bool_, self.points, self.bounds, self.owners, self.owners)

    def signed_distance(self, inside: Mask) -> Floats:
        """The distance to the curves, up to one pixel, and negative `inside`."""
        distance = np.ones(inside.shape, np.float32)
        filling.lower_to_distance(distance, self.points, self.bounds)
        return np.negative(distance, out=distance, where=inside)


def _cross(first: Points, second: Points) -> Reals:
    return first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]
