"""Separable float32 filters for 2-D and 3-D planes. The frame's pixels repeat outwards."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from contourfit._core import filters as core
from contourfit._core import resampling
from contourfit._typing import Floats, Reals

#: The blur before halving. Saved networks depend on it.
BINOMIAL = (1 / 16, 4 / 16, 6 / 16, 4 / 16, 1 / 16)

_WIDEST_BLUR = 1e4


@lru_cache(maxsize=64)
def gaussian_taps(sigma: float, order: int = 0) -> Floats:
    """Taps of a Gaussian, or of its first derivative scaled so that a unit slope gives 1."""
    if not 0 <= sigma <= _WIDEST_BLUR:
        raise ValueError(f"a blur of {sigma:g} pixels is impossible; check the units of spacing")
    radius = max(order, int(3.5 * sigma + 0.5))
    offsets = np.arange(-radius, radius + 1)
    taps = offsets**order * np.exp(-0.5 * (offsets / max(sigma, 0.1)) ** 2)
    return (taps / (taps @ offsets**order)).astype(np.float32)


@lru_cache(maxsize=64)
def gaussian_filter(sigmas: tuple[float, ...], derivative_axis: int | None = None) -> core.Filter:
    """Blurs by `sigmas` pixels, and differentiates along one axis if asked."""
    return core.Filter([gaussian_taps(s, int(k == derivative_axis)) for k, s in enumerate(sigmas)])


@lru_cache(maxsize=64)
def extreme_filter(radii: tuple[int, ...], *, largest: bool) -> core.Filter:
    """Finds the largest or smallest value in a box around each pixel."""
    taps = [np.ones(2 * radius + 1) for radius in radii]
    return core.Filter(taps, reduction=core.MAXIMUM if largest else core.MINIMUM)


@cache
def _halving_filter(steps: tuple[int, ...]) -> core.Filter:
    return core.Filter([BINOMIAL if step == 2 else [1.0] for step in steps], steps)


def gaussian(
    plane: Floats,
    sigma: float | Sequence[float],
    *,
    derivative_axis: int | None = None,
    n_threads: int = 1,
) -> Floats:
    sigmas = tuple(sigma) if isinstance(sigma, Sequence) else (sigma,) * plane.ndim
    return gaussian_filter(sigmas, derivative_axis)(plane, n_threads)


def extreme(plane: Floats, radii: Sequence[int], *, largest: bool, n_threads: int = 1) -> Floats:
    return extreme_filter(tuple(radii), largest=largest)(plane, n_threads)


def halve(plane: Floats, steps: Sequence[int] | None = None, *, n_threads: int = 1) -> Floats:
    """Blur by one pixel and keep the even positions, along the axes whose step is 2 (all).

    Pixel i of the result lies on pixel 2 i, and n pixels become n // 2 + 1.
    """
    return _halving_filter(tuple(steps or (2,) * plane.ndim))(plane, n_threads)


def interpolate(plane: Floats, positions: Sequence[Reals], *, n_threads: int = 1) -> Floats:
    """Read the plane linearly on the grid of these positions along each axis."""
    missing = 3 - plane.ndim
    volume = np.ascontiguousarray(plane, np.float32)[(None,) * missing]
    values = resampling.interpolate(volume, [np.zeros(1)] * missing + [*positions], n_threads)
    return values.reshape(values.shape[missing:])


def resize(
    plane: Floats, shape: Sequence[int], *, anti_alias: bool = True, n_threads: int = 1
) -> Floats:
    """Cover the same extent with another number of pixels, as `skimage.transform.resize` does."""
    steps = [old / new for old, new in zip(plane.shape, shape, strict=True)]
    if anti_alias and max(steps) > 1:
        plane = gaussian(plane, [max(step - 1, 0) / 2 for step in steps], n_threads=n_threads)
    positions = [(np.arange(n) + 0.5) * step - 0.5 for n, step in zip(shape, steps, strict=True)]
    return interpolate(plane, positions, n_threads=n_threads)
