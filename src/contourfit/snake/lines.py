"""Telling whether an open curve was drawn along an edge, a bright line or a dark one."""

from typing import cast

import numpy as np
from scipy.ndimage import map_coordinates

from contourfit._typing import Floats, Spacing
from contourfit.images.image import Image
from contourfit.snake.classical import ClassicalEdgeMap, Source
from contourfit.snake.curves import Curves
from contourfit.snake.edges import Edges
from contourfit.snake.model import EdgeMaps
from contourfit.snake.planes import mixed_planes
from contourfit.snake.run import Run

FOLLOWS = ("auto", "edge", "bright", "dark")

_SIDE = 3.0  # times the scale: past a line's flank


def edges_to_follow(
    start: Curves, image: Image, follow: str, maps: EdgeMaps, scale: float, n_threads: int
) -> Edges:
    """The edges of the kind named or, for an open curve on "auto", of the clearest kind."""

    def find(kind: str) -> Edges:
        if kind == "edge":
            return maps.edges_near(start, image, n_threads)
        return ClassicalEdgeMap(cast(Source, kind), scale).edges(image, n_threads)

    if follow != "auto" or start.closed:
        return find("edge" if follow == "auto" else follow)
    planes = mixed_planes(image, np.eye(image.n_channels))
    found = {kind: find(kind) for kind in FOLLOWS[1:]}
    contrasts = {
        kind: _contrast(planes, Run(edges, start).history()[-1], kind, scale, image.spacing)
        for kind, edges in found.items()
    }
    return found[max(contrasts, key=contrasts.__getitem__)]


def _contrast(planes: Floats, curve: Curves, follow: str, scale: float, spacing: Spacing) -> float:
    """The contrast along a curve, as what it is said to `follow`.

    A line must differ from both of its sides, and an edge's sides from each other, so that
    neither passes for the other.
    """
    if not len(curve.points):
        return -np.inf
    reach = _SIDE * scale * curve.normals(spacing)
    at = np.stack([curve.points - reach, curve.points, curve.points + reach]).transpose(2, 0, 1)
    profiles = [map_coordinates(p, at, order=1, mode="nearest") for p in planes]
    left, centre, right = np.mean(profiles, axis=2).T
    if follow == "edge":
        return float(np.abs(left - right).mean())
    sign = 1 if follow == "bright" else -1
    return float(min(sign * (centre - left).mean(), sign * (centre - right).mean()))
