"""How bright, contrasty and noisy an image is, from a fixed grid of 2 x 2 (x 2) blocks.

The grid bounds the cost, and lets an image larger than memory be measured from a few pixels.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from contourfit._core import exposure as core
from contourfit._typing import Floats, Mask

_BLOCKS_PER_AXIS = {2: 128, 3: 25}
_MISMATCHED_GAIN = 30.0  # real sets vary 13-fold; 8 bits against 0..1 is 255-fold
_RANGE_OF_NOISE = 6.0  # a blank frame's levels span less than this many times its noise
_BLANK_CONTRAST = 0.7  # and their range, in noises, is under this share of training's


class Exposure(NamedTuple):
    """Intensity statistics of a whole image."""

    levels: Floats  #: (channels, blocks): the blocks' means, sorted
    #: The noise, the range of the middle 98% of the levels, and their range but for three at each
    #: end. A change of gain scales all three; a change of content rarely does.
    scales: tuple[float, float, float]
    zero_frame: float  #: the share of the outermost pixels that are zero in every channel

    def level(self, quantiles: Sequence[float]) -> list[float]:
        """Each channel's level at its quantile, averaged over a tenth of the blocks each side."""
        return core.levels_at(self.levels, self.scales[0], quantiles)

    def zeros_are_padding(self) -> bool:
        """Stitching and registration leave exact zeros, far below a camera's noisy background."""
        return core.zeros_are_padding(self.levels, self.scales[0])

    def gain(self, typical: NDArray[np.float64]) -> float:
        """The factor on the intensities against `typical` scales; 1 unless all scales agree."""
        return core.gain(self.scales, typical.tolist())[0]

    def check_scale(self, typical: NDArray[np.float64], name: str) -> None:
        """Refuse an image in other units than the training images, unless it is blank."""
        gain, agreed_factor = core.gain(self.scales, typical.tolist())
        if agreed_factor < _MISMATCHED_GAIN:
            return
        noise, _, extent = self.scales
        featureless = extent < _RANGE_OF_NOISE * noise
        if not (featureless and extent * typical[0] < _BLANK_CONTRAST * noise * typical[2]):
            raise ValueError(
                f"{name} is on another intensity scale than the training images: its contrast "
                f"and noise are about {gain:.3g} times theirs. Scale it as they "
                "were scaled (0..1, 0..255, ...), or fit on images like it."
            )


def typical_scales(exposures: Sequence[Exposure]) -> NDArray[np.float64]:
    """The median of each scale, over the images that are not constant."""
    scales = [exposure.scales for exposure in exposures if any(exposure.scales)]
    return np.median(scales, axis=0) if scales else np.zeros(3)


def grid_indices(size: int, ndim: int) -> NDArray[np.intp]:
    """The pixels along one axis that are measured. Keeping only these leaves the same result."""
    count = min(_BLOCKS_PER_AXIS[ndim], max(size // 2, 1))
    starts = np.arange(count) * max(size - 2, 0) // max(count - 1, 1)
    return np.minimum(starts[:, None] + [0, 1], size - 1).ravel()


def measure_exposure(planes: Floats, valid: Mask | None) -> Exposure:
    """Measure (channels, *shape) planes. Blocks that leave the region are passed over."""
    inside = None if valid is None else np.ascontiguousarray(valid)
    return Exposure(*_gauge(planes.shape[1:]).measure(np.ascontiguousarray(planes), inside))


@lru_cache(maxsize=1024)
def _gauge(shape: tuple[int, ...]) -> core.Gauge:
    return core.Gauge(shape, [grid_indices(size, len(shape)) for size in shape])
