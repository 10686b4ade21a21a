"""Checks of what users give the snake: edge maps, curves and boxes."""

import numpy as np
from numpy.typing import ArrayLike

from contourfit._typing import Points
from contourfit.images.image import Box, Image, as_image, as_real_array
from contourfit.snake.curves import Curves

_CONVENTION = "Coordinates are (row, column), that is (y, x): are they swapped?"
_FARTHEST = 1e12  # squared distances stay far from overflow


def as_plane_image(
    values: ArrayLike, name: str, spacing: ArrayLike | None = None, n_threads: int = 1
) -> Image:
    array = as_real_array(values, name)
    if array.ndim != 2:
        raise ValueError(f"{name} must be 2-D without channels, but has shape {array.shape}")
    return as_image(array, spacing=spacing, name=name, n_threads=n_threads)


def as_edge_map(values: ArrayLike, spacing: ArrayLike | None = None, n_threads: int = 1) -> Image:
    image = as_plane_image(values, "the edge map", spacing, n_threads)
    if image.ranges()[0][0] < 0:
        raise ValueError(
            "the edge map has negative values; it must hold strengths, such as a gradient's length"
        )
    return image


def as_points(values: ArrayLike, name: str) -> Points:
    points = np.ascontiguousarray(values, dtype=np.float64)
    if points.shape[-1:] != (2,):
        raise ValueError(f"{name} must be (row, column) pairs, but has shape {points.shape}")
    if not np.abs(points).max(initial=0) <= _FARTHEST:
        raise ValueError(f"{name} holds NaN, infinity or a coordinate beyond {_FARTHEST:g}")
    return points


def as_start(
    init: ArrayLike | None, image: Image, *, closed: bool, fixed_ends: bool
) -> Curves | None:
    if closed and fixed_ends:
        raise ValueError("only an open curve has ends to fix; pass closed=False")
    if init is None:
        if not closed:
            raise ValueError("an open curve needs a start; pass init=")
        return None
    points = as_points(init, "init")
    needed = 3 if closed else 2
    if points.ndim != 2 or len(np.unique(points, axis=0)) < needed:
        raise ValueError(f"init must be an (n, 2) array of at least {needed} different points")
    far = np.subtract(image.shape, 0.5)
    inside = np.clip(points, -0.5, far)
    outside = np.abs(points - inside).max(axis=1) > 1
    if outside.mean() > 0.5 and not (closed and np.all(np.ptp(inside, axis=0) == image.shape)):
        low, high = points.min(axis=0), points.max(axis=0)
        raise ValueError(
            f"init lies mostly outside {image.name}: it spans rows {low[0]:g} to {high[0]:g} and "
            f"columns {low[1]:g} to {high[1]:g}, but the shape is {image.shape}. {_CONVENTION}"
        )
    return Curves.single(inside, closed=closed).resampled()


def as_box(box: ArrayLike, image: Image) -> Box:
    """Check a box of (row0, col0, row1, col1), and cut it to the frame."""
    bounds = as_real_array(box, "box").astype(np.float64)
    if bounds.shape != (4,) or not (np.isfinite(bounds).all() and all(bounds[:2] < bounds[2:])):
        raise ValueError(
            f"box must be (row0, col0, row1, col1) with row0 < row1 and col0 < col1, not {box!r}"
        )
    first, stop = np.clip([np.floor(bounds[:2]), np.ceil(bounds[2:])], 0, image.shape).astype(int)
    if any(first >= stop):
        raise ValueError(
            f"the box {box!r} lies outside {image.name}, of shape {image.shape}. {_CONVENTION}"
        )
    return slice(first[0], stop[0]), slice(first[1], stop[1])
