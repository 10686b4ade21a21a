"""The contents of one image file, whatever its format."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from contourfit._typing import Spacing

MAX_BYTES = 4 << 30  #: of decoded pixels in one file
AXES = "TZYXC"  #: time, space and channels, in the order of an arranged scan
PIXEL = "pixel"  #: the unit of a file that states no physical size
MICRONS = {"nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
IN_TILES = (
    "Larger TIFF and Zarr files are predicted in tiles, given a region model, the dask extra, "
    "and no result but TIFF or Zarr labels"
)

_SPELLINGS = {
    "um": "µm",
    "μm": "µm",
    "\\u00b5m": "µm",
    "micron": "µm",
    "nanometer": "nm",
    "micrometer": "µm",
    "millimeter": "mm",
    "centimeter": "cm",
    "meter": "m",
}


@dataclass(frozen=True)
class Scan:
    """Pixel values, and what the file says about them."""

    values: NDArray[Any]  #: or a Dask array, where the reader was asked to be lazy
    #: One letter per axis: those of `AXES`, S for colour samples, and any other where unknown.
    axes: str
    pixel_size: dict[str, float] = field(default_factory=dict)  #: by axis, in `unit`
    unit: str = PIXEL
    interval: float | None = None  #: seconds between frames
    palette: NDArray[np.uint8] | None = None  #: (n, 3) colours that the values stand for
    alpha: bool = False  #: whether the last colour sample is opacity
    lossy: bool = False
    orientation: int = 1  #: the EXIF tag; 1 is upright
    affine: NDArray[np.float64] | None = None  #: NIfTI's map from voxels to the world

    @property
    def spacing(self) -> Spacing:
        """The pixel size along each axis of space. One that is not stated is taken to be X's."""
        width = self.pixel_size.get("X", 1.0)
        return tuple(self.pixel_size.get(axis, width) for axis in self.axes if axis in "ZYX")

    @property
    def n_channels(self) -> int:
        return self.values.shape[-1] if "C" in self.axes else 1

    @property
    def frames(self) -> NDArray[Any]:
        """The values of an arranged scan, with a first axis that counts time points."""
        return self.values if "T" in self.axes else self.values[None]

    def calibrated(self, sizes: dict[str, Any], unit: object) -> Scan:
        """Add a pixel size as a file states it. Zeros and unknown units are no size."""
        name = as_unit(unit)
        stated = {a: float(size) for a, size in sizes.items() if size and 0 < size < math.inf}
        if "X" not in stated or name not in (*MICRONS, PIXEL):
            return self
        return replace(self, pixel_size=stated, unit=name)

    def squeezed(self) -> Scan:
        """Drop axes of length one, other than Y and X."""
        kept = [
            (a, n) for a, n in zip(self.axes, self.values.shape, strict=True) if n > 1 or a in "YX"
        ]
        axes, shape = zip(*kept, strict=True)
        return replace(self, values=self.values.reshape(shape), axes="".join(axes))

    def arranged(self, axes: str) -> Scan:
        """Call the axes `axes`, and put them in the standard order."""
        order = "".join(axis for axis in AXES if axis in axes)
        values = self.values.transpose([axes.index(axis) for axis in order])
        return replace(self, values=values, axes=order)


def as_unit(text: object) -> str:
    """Return the spelling of a unit that `MICRONS` uses."""
    name = str(text).strip().lower().removesuffix("s")
    return _SPELLINGS.get(name, name)


def factors_to(unit: str) -> dict[str, float]:
    """What to multiply a length by, for each unit that can be converted to this one."""
    if unit not in MICRONS:
        return {unit: 1.0}
    return {name: microns / MICRONS[unit] for name, microns in MICRONS.items()}


def check_size(shape: tuple[int, ...], dtype: DTypeLike) -> None:
    """Refuse a file by its header, before any memory is set aside for it."""
    size = math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    if size > MAX_BYTES:
        raise ValueError(
            f"its header claims {size / 2**30:,.1f} GiB of pixels (shape {shape}), "
            f"and the limit is {MAX_BYTES >> 30} GiB. {IN_TILES}"
        )


def pick_series(images: Sequence[Any], number: int | None) -> Any:
    """Return one of a file's images. `number` counts from 1, and is needed if there are several."""
    if number is None and len(images) > 1:
        raise ValueError(f"it holds {len(images)} separate images; pick one with --series")
    if number is not None and number > len(images):
        raise ValueError(f"--series is {number}, but the file has only {len(images)}")
    return images[(number or 1) - 1]


def has_dask_extra() -> bool:
    return all(map(find_spec, ("dask", "distributed", "zarr")))


def require_dask_extra(purpose: str) -> None:
    if not has_dask_extra():
        raise ValueError(f"{purpose} needs Dask and Zarr: pip install 'contourfit[dask]'")
