"""Results drawn over their image."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch
from matplotlib.typing import ColorType
from numpy.typing import ArrayLike, NDArray

from contourfit.metrics.masks import as_comparable
from contourfit.objects.contours import find_contours
from contourfit.objects.labels import as_label_image
from contourfit.objects.measurements import channels_last
from contourfit.plot.canvas import (
    GREEN,
    ORANGE,
    PINK,
    RED,
    SKY,
    YELLOW,
    axes_or_current,
    draw_contours,
    show_image,
)
from contourfit.segmentation import Segmentation

_OBJECT_COLOURS = to_rgba_array([YELLOW, SKY, ORANGE, GREEN, PINK, RED])


def outlines(
    image: ArrayLike,
    objects: Segmentation | ArrayLike,
    *,
    ax: Axes | None = None,
    channel_axis: int | None = None,
    z: int | None = None,
    color: ColorType | None = None,
    linewidth: float = 1.0,
) -> Axes:
    """Draw the outlines of objects over their image.

    Parameters
    ----------
    image : array
    objects : Segmentation, label image or mask
    ax : Axes, optional
    channel_axis : int, optional
        The image's channel axis, where it is neither the last nor the first.
    z : int, optional
        The slice of a volume to show; by default the one with the most foreground.
    color : colour, optional
        One colour for all objects; by default they take several in turn.
    linewidth : float, default=1
    """
    result = objects if isinstance(objects, Segmentation) else None
    labels = objects.labels if isinstance(objects, Segmentation) else as_label_image(objects)
    ax, plane = _show_slice(ax, image, labels, result, channel_axis, z)
    if result is not None and labels.ndim == 2:
        contours, owners = result.contours, result.contour_labels
    else:
        contours, owners = find_contours(labels[plane])
    turns = np.unique(owners, return_inverse=True)[1] % len(_OBJECT_COLOURS)
    closed = bool(labels.any())  # only the snake's open curves enclose nothing
    draw_contours(
        ax, contours, _OBJECT_COLOURS[turns] if color is None else color, linewidth, closed
    )
    return ax


def errors(
    image: ArrayLike,
    truth: ArrayLike,
    predicted: Segmentation | ArrayLike,
    *,
    ax: Axes | None = None,
    channel_axis: int | None = None,
    z: int | None = None,
) -> Axes:
    """Colour the pixels that were missed or wrongly found, and outline the true objects.

    Unlabelled pixels are left as they are. `ax`, `channel_axis` and `z` are as in `outlines`.
    """
    result = predicted if isinstance(predicted, Segmentation) else None
    true, found = as_comparable(
        truth, predicted.mask if isinstance(predicted, Segmentation) else predicted
    )
    ax, plane = _show_slice(ax, image, (true > 0) | (found > 0), result, channel_axis, z)
    true, found = true[plane], found[plane] > 0
    palette = to_rgba_array(["none", SKY, RED, "none"]).astype(np.float32)
    ax.imshow(palette[(true > 0) + 2 * found], aspect=ax.get_aspect(), origin="upper", alpha=0.85)
    draw_contours(ax, find_contours(true)[0], YELLOW, 0.5)
    keys = [
        Patch(color=SKY, label="missed"),
        Patch(color=RED, label="extra"),
        Patch(edgecolor=YELLOW, facecolor="grey", label="truth"),
    ]
    ax.legend(
        handles=keys,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=3,
        frameon=False,
        fontsize="small",
    )
    return ax


def _show_slice(
    ax: Axes | None,
    image: ArrayLike,
    labels: NDArray[Any],
    result: Segmentation | None,
    channel_axis: int | None,
    z: int | None,
) -> tuple[Axes, tuple[int, ...]]:
    """Show the image, or one slice of it. Return the axes and the index of what is shown."""
    channels = channels_last(image, labels.shape, channel_axis)
    if labels.ndim == 2:
        plane: tuple[int, ...] = ()
    else:
        plane = (int((labels > 0).sum(axis=(1, 2)).argmax()) if z is None else z,)
    ax = axes_or_current(ax)
    show_image(ax, channels[plane], result.spacing if result else (1, 1))
    return ax, plane
