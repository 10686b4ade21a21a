"""The hills of a height map, and the saddles between them."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import prod

import numpy as np
from numpy.typing import NDArray

from contourfit._core import basins as core
from contourfit._core.blocks import in_blocks
from contourfit._core.memory import empty
from contourfit._core.merging import Forest
from contourfit._typing import Floats, Labels, Mask, Spacing


@dataclass(frozen=True)
class Watershed:
    """A mask cut into basins, one for each peak. Tables are indexed by basin; 0 is background."""

    basins: Labels
    peaks: Floats
    pairs: Labels  #: basins that touch, highest saddle first
    saddles: Floats

    @classmethod
    def of(cls, height: Floats, mask: Mask, spacing: Spacing, n_threads: int = 1) -> Watershed:
        """Find the basins of a height that is positive throughout the mask."""
        shape, frame = [n + 2 for n in mask.shape], (slice(1, -1),) * mask.ndim
        flat = empty([prod(shape) + core.SLACK], np.float32)
        padded = flat[: -core.SLACK].reshape(shape)
        padded[0] = flat[-core.SLACK - padded[0].size :] = 0

        def fill(rows: slice) -> None:
            padded[1:-1][rows] = 0
            np.multiply(height[rows], mask[rows], out=padded[frame][rows])

        in_blocks(fill, mask.shape, n_threads)
        steps, inverse_lengths = _neighbours(spacing)
        offsets = steps @ padded.strides // padded.itemsize
        basins, peaks, pairs, saddles = core.climb(flat, offsets, inverse_lengths, n_threads)
        order = np.argsort(-saddles, kind="stable")
        return cls(basins.reshape(shape)[frame], peaks, pairs[order], saddles[order])

    def forest(self) -> Forest:
        """Start joining the basins into objects."""
        return Forest(self.pairs, self.saddles, self.peaks)

    def paint(self, objects: Labels, n_threads: int = 1) -> Labels:
        """Turn each basin's object into a label image."""
        labels = empty(self.basins.shape, np.int32)

        def fill(rows: slice) -> None:
            objects.take(self.basins[rows], out=labels[rows], mode="clip")

        in_blocks(fill, labels.shape, n_threads)
        return labels


@lru_cache(maxsize=16)
def _neighbours(spacing: Spacing) -> tuple[NDArray[np.intp], Floats]:
    """The steps to a pixel's 8 or 26 neighbours, and the inverses of their lengths."""
    steps = np.array([step for step in product((-1, 0, 1), repeat=len(spacing)) if any(step)])
    return steps, 1 / np.linalg.norm(steps * spacing, axis=1).astype(np.float32)
