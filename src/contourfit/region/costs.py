"""The convex solver on costs of the user's own."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from contourfit._core.threads import thread_count
from contourfit._parameters import check_number
from contourfit._typing import Callback, Floats
from contourfit.images.image import Image, as_image, as_real_array, as_seeds
from contourfit.segmentation import Segmentation
from contourfit.solver import DEFAULT_MAX_ITER, DEFAULT_TOL, Solution, solve, warn_if_unconverged

_LARGEST_WEIGHT = float(np.finfo(np.float32).max)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Resumable(Segmentation):
    """A result that keeps the solver's iterates, for use as a later call's `start`."""

    _solution: Solution


def segment_costs(
    cost: ArrayLike,
    boundary_weight: ArrayLike,
    *,
    spacing: ArrayLike | None = None,
    seeds: ArrayLike | None = None,
    start: Segmentation | ArrayLike | None = None,
    tol: float = DEFAULT_TOL,
    max_iter: int = DEFAULT_MAX_ITER,
    n_threads: int | None = None,
    callback: Callback | None = None,
) -> Segmentation:
    """Find the region that best trades its pixels' costs against the length of its boundary.

    This minimises ``sum(u * cost) + sum(boundary_weight * |grad u|)`` over fields u between 0 and
    1, and cuts the result at 1/2. The problem is convex, so no starting contour is needed.

    Parameters
    ----------
    cost : 2-D or 3-D array
        What it costs to call each pixel object rather than background, so negative means object.
        Masked pixels of a `numpy.ma` array are background and affect nothing.
    boundary_weight : float or array
        The cost of a unit of boundary. Raising it smooths outlines and removes small objects, and
        0 gives ``cost < 0``. An array of the costs' shape makes boundaries cheap where it is low;
        each entry weighs the differences to the *next* pixel along each axis.
    spacing : float or sequence of float, optional
        The size of a pixel along each axis. Costs are then per unit of area or volume, and the
        weight per unit of length or surface.
    seeds : array of int, optional
        Pixels whose class is fixed: 0 is unmarked, 1 background, 2 and up object.
    start : Segmentation or array, optional
        An earlier result of this function on a similar problem, which saves iterations, or a
        field or mask to begin from. It changes the answer only within the tolerance.
    tol : float
        Stop once the duality gap is at most this share of the boundary term. Raising it is faster
        and less exact.
    max_iter : int
        Give up after this many iterations, with a `ConvergenceWarning`.
    n_threads : int, optional
        Every usable core by default. The result does not depend on it.
    callback : callable, optional
        Called with the share of the work that is done. Returning True cancels, and gives the
        current result with `converged` false.

    Returns
    -------
    Segmentation
        With the relaxed `field`, its `energy`, and a `gap` that bounds its excess over the minimum.

    Examples
    --------
    >>> cost = np.ones((5, 8))
    >>> cost[1:4, :4] = cost[2, 6] = -2
    >>> int(segment_costs(cost, 0.7).mask.sum())  # the lone pixel is not worth its boundary
    12
    """
    check_number(tol, "tol", 0)
    check_number(max_iter, "max_iter", 1, whole=True)
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function of one number, not {callback!r}")
    given = as_real_array(cost, "cost")
    if given.ndim not in (2, 3):
        raise ValueError(f"cost must be 2-D or 3-D, but has shape {given.shape}")
    threads = thread_count(n_threads)
    image = as_image(given, spacing=spacing, name="cost", n_threads=threads)
    solution = solve(
        image.planes[0],
        _as_weight(boundary_weight, image),
        spacing=image.spacing,
        valid=image.valid,
        seeds=None if seeds is None else as_seeds(seeds, image.shape),
        start=None if start is None else _as_start(start, image),
        tol=tol,
        max_iter=max_iter,
        n_threads=threads,
        callback=callback,
    )
    warn_if_unconverged(solution, "these costs")
    return _Resumable.from_solution(solution, solution.cost, image.spacing, _solution=solution)


def _as_weight(boundary_weight: ArrayLike, image: Image) -> float | Floats:
    array = as_real_array(boundary_weight, "boundary_weight")
    if array.ndim == 0:
        check_number(array.item(), "boundary_weight", 0, _LARGEST_WEIGHT)
        return float(array)
    weights = _as_plane(array, image, "boundary_weight")
    if weights.min() < 0:
        raise ValueError(f"boundary_weight must not be negative, but holds {weights.min():g}")
    return weights


def _as_start(start: Segmentation | ArrayLike, image: Image) -> Solution | Floats:
    if isinstance(start, _Resumable) and start.mask.shape == image.shape:
        return start._solution
    if isinstance(start, Segmentation):
        start = start.mask if start.field is None else start.field
    return _as_plane(start, image, "start")


def _as_plane(values: ArrayLike, image: Image, name: str) -> Floats:
    """Check one value per pixel. Those outside the region of interest may be anything."""
    array = as_real_array(values, name)
    if array.shape != image.shape:
        raise ValueError(f"{name} has shape {array.shape}, but cost has shape {image.shape}")
    if image.valid is not None:
        array = np.ma.where(image.valid, array, 0)
    with np.errstate(over="ignore"):
        plane = np.ascontiguousarray(np.ma.getdata(array), dtype=np.float32)
    if np.ma.is_masked(array) or not np.isfinite(plane).all():
        raise ValueError(f"{name} holds NaN, infinity or masked values where cost is not masked")
    return plane
