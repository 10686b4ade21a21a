"""What all pictures share: axes, colours, and an image to draw over."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from numpy.typing import NDArray

from contourfit._typing import Points, Spacing

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
ORANGE, SKY, GREEN, YELLOW, PINK, RED = (
    "#E69F00", "#56B4E9", "#009E73", "#F0E442", "#CC79A7", "#D55E00",
)  # fmt: skip

_CONTRAST_PERCENTILES = (0.5, 99)


def axes_or_current(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # only now, since it chooses a backend and keeps global state

    return pyplot.gca()


def show_image(ax: Axes, channels: NDArray[Any], spacing: Spacing) -> None:
    """Show a (rows, columns, channels) array: three channels in colour, others as their mean."""
    if channels.shape[-1] == 4 and np.ptp(channels[..., 3]) == 0:
        channels = channels[..., :3]  # opaque RGBA
    values = np.ma.masked_array(channels, dtype=np.float32)
    if values.shape[-1] != 3:
        values = values.mean(axis=-1)
    low, high = np.percentile(values.compressed() if values.count() else 0, _CONTRAST_PERCENTILES)
    scaled = ((values.filled(low) - low) / ((high - low) or 1)).clip(0, 1)
    ax.imshow(scaled, cmap="gray", vmin=0, vmax=1, origin="upper", aspect=spacing[-2] / spacing[-1])
    ax.set(xticks=[], yticks=[])


def draw_contours(
    ax: Axes, contours: list[Points], colours: Any, linewidth: float, closed: bool = True
) -> None:
    lines = PolyCollection(
        [contour[:, ::-1] for contour in contours],
        closed=closed,
        facecolors="none",
        edgecolors=colours,
        linewidths=linewidth,
    )
    ax.add_collection(lines, autolim=False)
