"""One mask cut into more pieces than it has objects, ready to be put together."""

from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import NDArray

from contourfit._core import tallies
from contourfit._typing import Floats, Labels, Mask, Spacing
from contourfit.images.distance import distance_to_background
from contourfit.images.image import Image
from contourfit.objects.watershed import Watershed
from contourfit.region.instances.relief import Relief

# Dips in the relief that are no deeper than this never part objects.
_RIPPLE_RATIO, _RIPPLE_PIXELS = 0.97, 0.15


@dataclass(frozen=True)
class Pieces:
    """The basins of a relief or, without one, of the distance to the background."""

    relief: Relief | None
    spacing: Spacing
    watershed: Watershed
    sums: NDArray[np.float64]  #: for each basin; see `tally`

    @classmethod
    def of(
        cls, relief: Relief | None, image: Image, mask: Mask, cost: Floats, n_threads: int
    ) -> Pieces:
        height = height_map(relief, image, mask, cost, n_threads)
        watershed = Watershed.of(height, mask, image.spacing, n_threads)
        sums = tally(watershed.basins, cost, len(watershed.peaks) - 1)
        return cls(relief, image.spacing, watershed, sums)

    def objects(self, neck_ratio: float) -> Labels:
        """Each basin's object, from 1."""
        forest, pixel = self.watershed.forest(), min(self.spacing)
        if self.relief is None:
            forest.join_shallow(neck_ratio, pixel)
        else:
            forest.join_shallow(_RIPPLE_RATIO, _RIPPLE_PIXELS * pixel / self.relief.radius)
            typical = self.relief.size / prod(self.spacing)
            forest.join_by_shape(neck_ratio, self.sums, typical, len(self.spacing))
        return forest.objects()

    def evidence(self, objects: Labels) -> NDArray[np.floating]:
        """For each object, the log odds of its pixels, capped and summed over its area."""
        return np.bincount(objects, self.sums[:, tallies.EVIDENCE_COLUMN]) * prod(self.spacing)


def height_map(
    relief: Relief | None, image: Image, mask: Mask, cost: Floats, n_threads: int
) -> Floats:
    if relief is None:
        return distance_to_background(mask, image.spacing, n_threads)
    return relief.height(image, mask, cost, n_threads)


def tally(
    basins: Labels, cost: Floats, count: int, origin: tuple[int, ...] = ()
) -> NDArray[np.float64]:
    """Each basin's moments and evidence. Those of parts of an image add up, given their origins."""
    as_volume = (None,) * (3 - basins.ndim)
    return tallies.basin_sums(basins[as_volume], cost[as_volume], count, *(0, 0, 0, *origin)[-3:])
