"""Generated images with exact masks, for examples, tests and benchmarks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.measure import approximate_polygon, grid_points_in_poly, subdivide_polygon

from contourfit._typing import Floats, Labels, Mask, Points

__all__ = ["Shape", "frayed_nuclei", "guitar", "star"]

_REACH = 2.2  # no thread of a nucleus is longer than this many radii
_ROUGHNESS_SIZE = 48


class Shape(NamedTuple):
    """One drawn object."""

    image: Floats  #: grey values (object near 0.7, background near 0.3), or a 0/1 edge map
    mask: Mask  #: the pixel centres inside `outline`
    outline: Points  #: a closed polygon; the first point is not repeated


def frayed_nuclei(
    n_images: int = 1,
    *,
    shape: tuple[int, ...] = (256, 256),
    radius: float = 14.0,
    noise: float = 4.0,
    random_state: int = 0,
) -> tuple[NDArray[np.uint8], Labels]:
    """Draw bright, mottled nuclei with dim frayed rims on a quiet background.

    Parameters
    ----------
    n_images
        How many images to draw.
    shape
        The size of each, 2-D or 3-D.
    radius
        The typical radius in pixels. Raising it gives fewer, larger nuclei.
    noise
        The camera's standard deviation. The background is at 40 and the nuclei near 100.
    random_state
        The seed.

    Returns
    -------
    images, labels
        Two arrays of shape ``(n_images, *shape)``. The labels number the nuclei from 1.
    """
    rng = np.random.default_rng(random_state)
    images = np.empty((n_images, *shape), np.uint8)
    labels = np.zeros(images.shape, np.int32)
    for image, label in zip(images, labels, strict=True):
        signal = _draw_nuclei(label, radius, rng)
        grain = rng.standard_normal(shape, dtype=np.float32)
        mottle = _smooth_noise(shape, 1.2, rng)
        signal += (label > 0) * (12 * mottle + 14 * grain)
        signal += 40 + noise * rng.standard_normal(shape, dtype=np.float32)
        image[...] = signal.round().clip(0, 255)
    return images, labels


def star(size: int = 64, *, edges: bool = False, random_state: int = 0) -> Shape:
    """Draw a five-pointed star in a square image of `size` pixels.

    With `edges`, the image is an edge map in which one pixel in a hundred is a false edge.
    """
    angles = np.linspace(0, 2 * np.pi, 10, endpoint=False)
    corners = np.exp(1j * angles) * np.where(np.arange(10) % 2, 0.5, 1.0)
    return _draw_shape(corners, size, edges, random_state, false_edges=0.01, n_gaps=0)


def guitar(size: int = 160, *, edges: bool = False, random_state: int = 0) -> Shape:
    """Draw an electric guitar, with a waist and two deep cutaways, in `size`² pixels.

    With `edges`, the image is an edge map with false edges and four gaps in the outline.
    """
    along = [-1.0, -0.92, -0.62, -0.42, -0.22, 0.02, 0.30, 0.28, -0.04, -0.04, 0.2, 0.7, 0.74, 1.0]
    across = [0.16, 0.46, 0.52, 0.24, 0.26, 0.48, 0.40, 0.26, 0.24, 0.07, 0.07, 0.06, 0.15, 0.1]
    half = np.column_stack([along, across])
    control = np.vstack([half, half[::-1] * (1, -1), half[:1]])
    smooth = approximate_polygon(subdivide_polygon(subdivide_polygon(control)), 1e-4)[:-1]
    return _draw_shape(smooth @ (1, 1j), size, edges, random_state, false_edges=0.002, n_gaps=4)


def _smooth_noise(shape: tuple[int, ...], sigma: float, rng: np.random.Generator) -> Floats:
    """Return correlated noise of unit variance."""
    white = rng.standard_normal(shape, dtype=np.float32)
    gain = (4 * np.pi * sigma**2) ** (len(shape) / 4)
    return ndimage.gaussian_filter(white, sigma, mode="wrap") * np.float32(gain)


def _draw_nuclei(labels: Labels, radius: float, rng: np.random.Generator) -> Floats:
    """Scatter nuclei over a jittered grid, fill in `labels` and return their brightness."""
    shape, ndim = np.array(labels.shape), labels.ndim
    cells = np.maximum(np.round(shape / (3.4 * radius)), 1).astype(int)
    sites = rng.permutation(np.argwhere(np.ones(cells)))[: int(np.ceil(0.7 * cells.prod()))]
    roughness = _smooth_noise((_ROUGHNESS_SIZE,) * ndim, 1.0, rng)
    brightness = np.zeros(labels.shape, np.float32)
    count = 0
    for site in sites:
        centre = ((site + rng.uniform(0.2, 0.8, ndim)) * shape / cells).astype(int)
        if labels[tuple(centre)]:
            continue
        size = radius * rng.uniform(0.8, 1.15)
        low = np.maximum(centre - int(_REACH * size) - 1, 0)
        box = tuple(
            map(slice, low, np.minimum(centre + int(_REACH * size) + 2, shape), strict=True)
        )
        offsets = np.moveaxis(np.indices(labels[box].shape), 0, -1) + (low - centre)
        distance, extent = _nucleus((offsets / size).astype(np.float32), roughness, rng)
        pieces, _ = ndimage.label((distance <= extent) & (labels[box] == 0))
        inside = pieces == pieces[tuple(centre - low)]
        count += 1
        labels[box][inside] = count
        fading = np.interp(distance[inside], (0.8, 1.2), (1.0, 0.4))
        brightness[box][inside] = rng.uniform(55, 75) * fading
    return brightness


def _nucleus(
    offsets: Floats, roughness: Floats, rng: np.random.Generator
) -> tuple[NDArray[np.floating], Floats]:
    """Return each pixel's distance from the centre, and the nucleus's extent in its direction."""
    ndim = offsets.shape[-1]
    rotation, _ = np.linalg.qr(rng.standard_normal((ndim, ndim)))
    offsets = offsets @ (rotation * rng.uniform(0.85, 1.2, ndim)).astype(np.float32)
    distance = np.linalg.norm(offsets, axis=-1)
    direction = offsets / np.maximum(distance, 1e-6)[..., None]
    where = (10 * direction + rng.uniform(10, 10 + _ROUGHNESS_SIZE, ndim)).astype(int)
    rough = roughness[tuple(np.moveaxis(where % _ROUGHNESS_SIZE, -1, 0))]
    frayed_side = np.clip(0.3 + direction[..., 0], 0, 1)
    return distance, 1 + 0.03 * rough + 0.8 * frayed_side * np.clip(rough, 0, 1)


def _draw_shape(
    corners: NDArray[np.complex128],
    size: int,
    edges: bool,
    seed: int,
    *,
    false_edges: float,
    n_gaps: int,
) -> Shape:
    """Turn a polygon in the complex plane at random, centre it and render it."""
    if size < 16:
        raise ValueError(f"size must be at least 16, not {size}")
    rng = np.random.default_rng(seed)
    turned = corners * np.exp(2j * np.pi * rng.random())
    outline = np.column_stack([turned.real, turned.imag])
    outline -= (outline.min(axis=0) + outline.max(axis=0)) / 2
    outline = outline * (0.38 * size / outline.max()) + (size - 1) / 2 + rng.uniform(-1, 1, 2)
    mask = grid_points_in_poly((size, size), outline)
    if edges:
        image = rng.random(mask.shape) < false_edges
        image[tuple(_broken_outline(outline, n_gaps, rng).round().astype(int).T)] = True
    else:
        image = ndimage.gaussian_filter(np.where(mask, 0.7, 0.3), 0.7)
        image += rng.normal(0, 0.08, mask.shape)
    return Shape(image.astype(np.float32), mask, outline)


def _broken_outline(outline: Points, n_gaps: int, rng: np.random.Generator) -> Points:
    """Return dense points along a polygon, less `n_gaps` evenly spread stretches."""
    ring = np.vstack([outline, outline[0]])
    knots = np.r_[0, np.linalg.norm(np.diff(ring, axis=0), axis=1).cumsum()]
    arc = np.arange(0, knots[-1], 0.3)
    if n_gaps:
        period = knots[-1] / n_gaps
        arc = arc[(arc + period * rng.random()) % period >= min(8, period / 10)]
    return np.column_stack([np.interp(arc, knots, coordinate) for coordinate in ring.T])
