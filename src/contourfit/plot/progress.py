"""How either method reaches its result, and the density that the snake climbs."""

from __future__ import annotations  # or `inspect.signature` would look up the estimators

import copy
import warnings
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from sklearn.exceptions import ConvergenceWarning

from contourfit.objects.measurements import channels_last
from contourfit.plot.canvas import ORANGE, axes_or_current, draw_contours, show_image

if TYPE_CHECKING:
    from contourfit import EdgeDensity, NonparametricSnake, ProbabilisticContour

_MOST_STAGES = 12


def convergence(
    model: ProbabilisticContour | NonparametricSnake,
    image: ArrayLike,
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Draw how a fitted model converges on one image. `options` are those of its `segment`.

    For the region method this is the duality gap, from solving again with fewer iterations. For
    the snake it is how far the curves' points move in each step.
    """
    if hasattr(model, "evolution"):
        steps = [np.concatenate(step) for step in model.evolution(image, **options) if step]
        values = [KDTree(before).query(after)[0].mean() for before, after in pairwise(steps)]
        counts, name = list(range(1, len(steps))), "mean movement in pixels"
    else:
        counts, values = _gaps(model, image, options)
        name = "duality gap"
    ax = axes_or_current(ax)
    ax.plot(counts, values, "o-", color=ORANGE, markersize=3)
    ax.set(xlabel="iteration", ylabel=name, yscale="log" if any(values) else "linear")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def density(edge_density: EdgeDensity, *, ax: Axes | None = None) -> Axes:
    """Show an edge density at every pixel. A snake's `edge_density(image)` gives its own."""
    ax = axes_or_current(ax)
    ax.imshow(edge_density.pdf(), cmap="magma", vmin=0, origin="upper")
    ax.set(xticks=[], yticks=[])
    return ax


def evolution(
    snake: NonparametricSnake, image: ArrayLike, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """Draw a fitted snake's curves from start to end. `options` are those of its `segment`."""
    steps = snake.evolution(image, **options)
    shape = np.shape(image)
    if snake.channel_axis_ is not None:
        shape = tuple(np.delete(shape, snake.channel_axis_))
    ax = axes_or_current(ax)
    show_image(ax, channels_last(image, shape, snake.channel_axis_), tuple(snake.spacing_))
    last = len(steps) - 1
    colours = ScalarMappable(Normalize(0, max(last, 1)), "cool")
    for step in np.unique(np.geomspace(1, last + 1, _MOST_STAGES).round().astype(int) - 1):
        width = 1.8 if step == last else 0.8
        draw_contours(ax, steps[step], colours.to_rgba(step), width, options.get("closed", True))
    bar = ax.inset_axes((1.02, 0, 0.04, 1))
    ax.figure.colorbar(colours, cax=bar, label="step", ticks=MaxNLocator(integer=True))
    return ax


def _gaps(
    model: ProbabilisticContour, image: ArrayLike, options: dict[str, Any]
) -> tuple[list[int], list[Any]]:
    """The solver keeps no history, so stop it early at several points."""
    result, hurried = model.segment(image, **options), copy.copy(model)
    limits = np.geomspace(1, max(result.n_iter, 1), _MOST_STAGES).astype(int)
    gaps = {result.n_iter: result.gap}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for limit in np.unique(limits).tolist():
            result = hurried.set_params(max_iter=limit).segment(image, **options)
            gaps.setdefault(result.n_iter, result.gap)
    return sorted(gaps), [gaps[count] for count in sorted(gaps)]
