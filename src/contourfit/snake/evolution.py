"""Which steps a curve takes towards the ridges of the density, and when it has arrived."""

from collections.abc import Generator

import numpy as np

from contourfit._core import steps
from contourfit._typing import Mask
from contourfit.objects import split_at_necks
from contourfit.objects.labels import components
from contourfit.snake.curves import Curves
from contourfit.snake.edges import Edges
from contourfit.snake.samples import chosen_kernels

#: Yields the curves after each step, and returns the final ones.
Steps = Generator[Curves, None, Curves]

_SETTLING_STEPS = 2
_PATIENCE = 3
_LEAST_GAIN = 2e-3  # in mean log density
_NO_SUPPORT, _POOR_SUPPORT, _FULL_SUPPORT = 0.25, 0.7, 0.98
_MOST_SHIFT = 0.75  # between frames, in radii
_SHIFT_PENALTY = 0.1  # in mean density, for the longest shift
_SURROUNDED = 0.75  # the share of an object that a curve must have covered, at its start or end
_LEAST_FILL = 0.3  # the share of a stalled curve that such objects must make up
_HOME_SHARE = 0.4  # of the starting curve, for an object to be the one that it started in


def evolve(edges: Edges, init: Curves | None = None, *, fixed_ends: bool = False) -> Steps:
    """Outline the objects that the edges enclose, or follow the ridge that `init` leads to."""
    start = edges.outlines() if init is None else init
    yield start
    if init is None:
        history, placed = _settle(edges, start, n_steps=_SETTLING_STEPS if edges.blur else 0)
        yield from history
        return placed
    curves = yield from _approach(edges, start, fixed_ends)
    if curves.closed:
        curves = Curves.around(_largest_part(curves.mask(edges.image.shape)))
    history, placed = _settle(edges, curves, fixed_ends)
    yield from history
    curves = history[-1] if history else curves
    support = _mean_support(edges, curves)
    if curves.closed and (support < _FULL_SUPPORT or _is_collapsed(curves)):
        support = 0.0 if _is_collapsed(curves) else support
        meant = _objects_meant(edges, start, curves, lost=support < _POOR_SUPPORT)
        history, rival = _settle(edges, Curves.around(meant))
        if history and (rival_support := _mean_support(edges, history[-1])) > support:
            placed, support = rival, rival_support
            yield history[-1]
    if support < _NO_SUPPORT:
        return Curves.none(closed=curves.closed)
    return placed if placed.closed else placed.without_loops()


def aligned(edges: Edges, curves: Curves) -> Curves:
    """Shift a closed curve, by less than its radius, to where it lies best on the ridges."""
    reach = _MOST_SHIFT * np.sqrt(abs(curves.area()) / np.pi) + 1
    steps = np.linspace(-reach, reach, 2 * min(int(reach), 20) + 1)
    shifts = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    probes = curves.points[:: len(curves.points) // 64 + 1]
    fit = np.minimum(edges.density_near(shifts[:, None] + probes), 1).mean(axis=1)
    best = np.argmax(fit - _SHIFT_PENALTY * np.hypot(*shifts.T) / reach)
    far = np.subtract(edges.image.shape, 0.5)
    return curves.moved_to(np.clip(curves.points + shifts[best], -0.5, far))


def _approach(edges: Edges, curves: Curves, fixed_ends: bool) -> Steps:
    """Draw every point to the nearest ridge, however far, until the density stops rising."""
    high = edges.density_near(edges.samples.points) >= edges.floor
    if not high.any():
        return Curves.none(closed=curves.closed)
    ridges = chosen_kernels(edges.samples, high)
    best, stalled = -np.inf, 0
    while stalled < _PATIENCE:
        points, bounds, log_density = steps.approach(
            ridges,
            curves.points,
            curves.bounds,
            curves.closed,
            fixed_ends,
            edges.image.shape,
            edges.n_threads,
        )
        stalled = 0 if log_density > best + _LEAST_GAIN else stalled + 1
        best, curves = max(best, log_density), curves.moved_to(points, bounds)
        yield curves
    return curves


def _settle(
    edges: Edges, curves: Curves, fixed_ends: bool = False, n_steps: int = _SETTLING_STEPS
) -> tuple[list[Curves], Curves]:
    """The curves after each step onto the ridges, and the outlines that the last ones imply."""
    history, placed = steps.settle(
        edges.samples,
        curves.points,
        curves.bounds,
        curves.closed,
        fixed_ends,
        edges.image.shape,
        edges.image.spacing,
        edges.floor,
        edges.stiffness,
        edges.blur,
        edges.offset,
        n_steps if len(curves.points) else 0,
        edges.n_threads,
    )
    moved = [curves.moved_to(*step) for step in history]
    return moved, (moved[-1] if moved else curves).moved_to(placed)


def _mean_support(edges: Edges, curves: Curves) -> float:
    return steps.mean_support(
        edges.samples, curves.points, curves.bounds, edges.image.shape, edges.floor, edges.n_threads
    )


def _is_collapsed(curves: Curves) -> bool:
    """Whether both sides of a closed curve have fallen onto the same ridge."""
    return abs(curves.area()) <= len(curves.points)


def _largest_part(mask: Mask) -> Mask:
    parts = components(mask)
    sizes = np.bincount(parts[mask], minlength=2)
    return _without_holes(parts == sizes[1:].argmax() + 1)


def _without_holes(mask: Mask) -> Mask:
    return Curves.around(mask).outer().mask(mask.shape)


def _objects_meant(edges: Edges, start: Curves, end: Curves, *, lost: bool) -> Mask:
    """The objects that a curve stalled around or, if it is `lost`, the one that it started in.

    No local step takes a curve through the mouth of a deep concavity.
    """
    shape = edges.image.shape
    objects = edges.outlines().outer().labels(shape)
    if edges.split:
        objects = split_at_necks(objects > 0, edges.image.spacing)
    sizes = np.bincount(objects[objects > 0], minlength=2)
    began, ended = start.mask(shape), end.mask(shape)
    meant = np.bincount(objects[began | ended], minlength=len(sizes)) > _SURROUNDED * sizes
    meant[0] = False
    if sizes[meant].sum() <= _LEAST_FILL * ended.sum():
        covered = np.bincount(objects[began], minlength=len(sizes))
        meant = (covered > _HOME_SHARE * began.sum()) & (sizes > 0) & lost
    return meant[objects]
