"""What an image tells the snake, whichever edge map it came from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from contourfit._core.density import KernelSum
from contourfit._typing import Floats, Labels, Mask, Points, Spacing
from contourfit.images.image import Image
from contourfit.objects import split_at_necks
from contourfit.snake.curves import Curves

FLOOR = 0.55

_CENTRAL_SPREAD = 0.18  # of the frame


@dataclass(eq=False, slots=True)
class Edges:
    """Edge samples, whose density is 1 on an unbroken edge, and how curves settle on them."""

    image: Image
    samples: KernelSum
    outlines: Callable[[], Curves]  #: finds where the snake starts when it is given no curve
    n_threads: int
    floor: float = FLOOR  #: a lower density is no edge
    stiffness: float = 0.5
    #: The variance of all smoothing, which pulls a ridge into its bends; 0 for none.
    blur: float = 1.0
    offset: float = 0.0  #: from the ridge out to the outline, in the units of the spacing
    split: bool = False  #: whether a neck parts two objects
    grid: Floats | None = None  #: the density at every pixel, once that has been needed

    def density_near(self, points: Points) -> Floats:
        """The density at the pixels nearest to points of shape (..., 2)."""
        if self.grid is None:
            self.grid = self.samples.on_grid(self.image.shape, self.n_threads)
        rows, cols = np.moveaxis(np.rint(points).astype(np.intp), -1, 0)
        return self.grid.take(np.ravel_multi_index((rows, cols), self.image.shape, mode="clip"))


def central_outlines(
    mask: Mask | Labels, cost: Floats | None, spacing: Spacing, n_threads: int, *, split: bool
) -> Curves:
    """Outline the one object that is largest and nearest to the centre of the frame."""
    outlines = Curves.around(mask, cost, n_threads)
    if split and len(outlines.points):
        box = outlines.box(mask.shape)
        pieces = split_at_necks(mask[box], spacing)
        corner = (box[0].start, box[1].start)
        outlines = Curves.around(pieces, None if cost is None else cost[box].copy()).shifted(corner)
    if len(outlines.owners) < 2:
        return outlines
    places = (outlines.centres() + 0.5) / mask.shape - 0.5
    votes = outlines.areas() * np.exp(-(places**2).sum(axis=1) / (2 * _CENTRAL_SPREAD**2))
    return outlines.with_its_holes(int(votes.argmax()))
