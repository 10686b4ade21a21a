"""From a file of any format to an image with known axes and pixel size."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from contourfit.files.names import FORMAT_NAMES, format_of
from contourfit.files.pictures import read_picture
from contourfit.files.scan import AXES, Scan, require_dask_extra
from contourfit.files.tiff import read_tiff

_MOST_UNNAMED_CHANNELS = 8


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the user states about the files. Channels and series count from 1, as in Fiji."""

    axes: str | None = None
    channels: tuple[int, ...] = ()
    series: int | None = None
    pixel_size: tuple[float, ...] | None = None  #: µm: (XY,), (Z, XY) or (Z, Y, X)
    rotate: bool | None = None  #: follow EXIF; None does so unless a mask leaves it in doubt


class FileError(ValueError):
    """A problem that names the file it is about."""


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Name `path` in any error. Decoders raise every type of exception for a damaged file."""
    try:
        yield
    except FileError:
        raise
    except Exception as error:
        raise FileError(f"{path}: {str(error) or type(error).__name__}") from error


def read_stored(path: Path, options: ReadOptions, lazy_above: float = math.inf) -> Scan:
    """Decode a file, and leave its axes and colours as it has them."""
    with blaming(path):
        match format_of(path):
            case "tiff":
                scan = read_tiff(path, options.series, lazy_above)
            case "zarr":
                require_dask_extra("reading it")
                from contourfit.files.ome_zarr import read_zarr

                scan = read_zarr(path, options.series, lazy_above)
            case "nifti":
                from contourfit.files.nifti import read_nifti  # NiBabel loads slowly

                scan = read_nifti(path)
            case "picture":
                scan = read_picture(path, rotate=options.rotate is not False)
            case _:
                raise ValueError(f"it is not a {FORMAT_NAMES} file; export it as OME-TIFF")
        return scan.squeezed()


def read_image(
    path: Path, options: ReadOptions, *, stack: str = "", lazy_above: float = math.inf
) -> Scan:
    """Read an image, with its axes in the standard order and without opacity.

    `stack` is the meaning of an axis that the file leaves unnamed, where the context settles it.
    A TIFF or Zarr file with more values than `lazy_above` gives a Dask array.
    """
    scan = read_stored(path, options, lazy_above)
    with blaming(path):
        if scan.palette is not None:
            scan = replace(scan, values=scan.palette[scan.values], axes="YXS", palette=None)
        axes = _name_axes(scan, options.axes, stack)
        has_opacity = scan.alpha and axes[scan.axes.index("S")] == "C"
        scan = scan.arranged(axes)
        if has_opacity:
            scan = replace(scan, values=scan.values[..., :-1], alpha=False).squeezed()
        if sizes := options.pixel_size:
            stated = {"Y": sizes[-1], "X": sizes[-1]} | dict(zip("ZY", sizes[:-1], strict=False))
            if ("Z" in scan.axes) != ("Z" in stated):  # also catches a decimal comma
                form = "Z,XY or Z,Y,X" if "Z" in scan.axes else "one size, such as 0.65"
                raise ValueError(f"its axes are {scan.axes}, so --pixel-size must be {form}")
            scan = scan.calibrated(stated, "µm")
        return scan


def pick_channels(scan: Scan, channels: tuple[int, ...]) -> Scan:
    """Keep the given channels, counted from 1; all of them if none is given."""
    if max(channels, default=1) > scan.n_channels:
        raise ValueError(f"channel {max(channels)} is wanted, but it has only {scan.n_channels}")
    if not channels or "C" not in scan.axes:
        return scan
    return replace(scan, values=scan.values[..., [number - 1 for number in channels]]).squeezed()


def as_grey(scan: Scan) -> Scan:
    """Undo the saving of a grey image as RGB. Any other image is returned as it is."""
    copies = scan.n_channels == 3 and (scan.values == scan.values[..., :1]).all()
    return pick_channels(scan, (1,)) if copies else scan


def mask_invalid(image: NDArray[Any]) -> NDArray[Any]:
    """Leave out NaN and infinity, with which Fiji marks the outside of a registered image."""
    finite = image.dtype.kind != "f" or np.isfinite(image).all()
    return image if finite else np.ma.masked_invalid(image)


def _name_axes(scan: Scan, stated: str | None, stack: str) -> str:
    shape = scan.values.shape
    if stated:
        if len(stated) != len(shape):
            raise ValueError(f"--axes {stated} does not fit its shape {shape}")
        return stated
    if stack == "C" and min(shape) > _MOST_UNNAMED_CHANNELS:
        stack = ""
    axes = "".join(a if a in AXES else stack or "?" for a in scan.axes.replace("S", "C"))
    if "?" in axes or len(set(axes)) < len(axes):
        example = "ZYX, TYX or CYX" if len(shape) == 3 else "ZCYX or TZYX"
        raise ValueError(
            f"it has shape {shape} and does not say what its axes are; state them with --axes, "
            f"such as {example} (Z depth, T time, C channels)"
        )
    return axes
