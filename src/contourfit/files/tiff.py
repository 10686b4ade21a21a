"""TIFF, with ImageJ, OME and MetaMorph metadata."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import (
    COMPRESSION,
    PHOTOMETRIC,
    RESUNIT,
    TiffFile,
    TiffFrame,
    TiffPage,
    TiffPageSeries,
)

from contourfit._typing import Labels
from contourfit.files.scan import MICRONS, PIXEL, Scan, as_unit, check_size, factors_to, pick_series

_PREVIEWS = {"thumbnail", "label", "macro", "reduced", "overview"}
_TAG_MICRONS: dict[int, float] = {RESUNIT.INCH: 25400, RESUNIT.CENTIMETER: 1e4}
_COARSEST_TAGGED_PIXEL = 10.0  # µm; a bare resolution tag below 2,540 dpi is meant for printers


def read_tiff(path: Path, series: int | None, lazy_above: float = math.inf) -> Scan:
    """Read one image of the file. `series` counts from 1, and is needed if there are several."""
    flags: dict[str, Any] = {"is_mmstack": False}  # Micro-Manager's files are also OME
    with TiffFile(path, **flags) as tiff:
        appended = tiff.is_shaped and len(tiff.series) > 1 and series is None
        if not appended:
            return _read(tiff, flags, series, lazy_above)
    flags = {"is_shaped": False}  # a stack that was written page by page
    with TiffFile(path, **flags) as tiff:
        return _read(tiff, flags, series, lazy_above)


def write_tiff(path: Path, labels: Labels, like: Scan) -> None:
    """Write labels as an ImageJ hyperstack, with the axes and pixel size of `like`."""
    dtype = np.uint16 if labels.max() < 2**16 else np.uint32
    write_labels(path, labels.astype(dtype), like, shape=labels.shape)


def write_labels(path: Path, data: Any, like: Scan, shape: tuple[int, ...], **layout: Any) -> None:
    """`data` is an array or an iterator of tiles, and `layout` goes to `tifffile.imwrite`."""
    size = dict(zip("XYZ", like.spacing[::-1], strict=False))
    details: dict[str, Any] = {
        "unit": None if like.unit == PIXEL else like.unit.replace("µm", "micron"),
        "spacing": size.get("Z"),
        "finterval": like.interval,
    }
    # tifffile's own ImageJ mode has no 32-bit integers, though ImageJ reads them.
    description = tifffile.imagej_description(
        shape,
        like.axes.removesuffix("C"),
        **{name: value for name, value in details.items() if value is not None},
    )
    tifffile.imwrite(
        path,
        data,
        shape=shape,
        photometric="minisblack",
        description=description,
        metadata=None,
        resolution=(1 / size["X"], 1 / size["Y"]),
        resolutionunit=RESUNIT.NONE,
        compression="zlib",
        compressionargs={"level": 1},
        maxworkers=1,
        **layout,
    )


def _read(tiff: TiffFile, flags: dict[str, Any], number: int | None, lazy_above: float) -> Scan:
    series = _choose(tiff, number)
    if series.size <= lazy_above:
        check_size(series.shape, series.dtype)
    if _is_cut_short(tiff, series):
        raise ValueError("some of its pixels are missing; was it copied in full?")
    if series.size > lazy_above:
        from contourfit.files.large_tiff import read_lazily  # which needs Dask

        values: Any = read_lazily(tiff, series, flags)
    else:
        values = series.asarray()
    page = series.keyframe
    scan = Scan(values, series.axes, lossy=page.compression == COMPRESSION.JPEG)
    if page.extrasamples and page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.MINISBLACK):
        declared = page.extrasamples[-1] != tifffile.EXTRASAMPLE.UNSPECIFIED
        last = np.moveaxis(values, scan.axes.index("S"), 0)[-1]
        scan = replace(scan, alpha=declared and _is_opacity(last))
    return _calibrate(scan, tiff, series)


def _choose(tiff: TiffFile, number: int | None) -> TiffPageSeries:
    """Pick among the images that start in this file; an OME data set may span many files."""
    if not tiff.series:
        raise ValueError("it holds no image; was it copied in full?")
    own = [series for series in tiff.series if series.keyframe.parent is tiff]
    if not own:
        raise ValueError(f"it is part of {tiff.series[0].keyframe.parent.filename}; give only that")
    images = own[:1] + [
        s for s in own[1:] if not s.keyframe.is_reduced and s.name.lower() not in _PREVIEWS
    ]
    return pick_series(images, number)


def _is_cut_short(tiff: TiffFile, series: TiffPageSeries) -> bool:
    """Notice the damage that tifffile passes over by dropping planes or leaving them blank."""
    if not _has_all_pixels(series):
        return True
    if series.kind not in ("generic", "uniform", "shaped"):
        return False
    if "ImageWidth" not in tiff.pages[-1].aspage().tags:  # a cut directory links to anywhere
        return True
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    ends_properly = tiff.filehandle.read(tiff.tiff.offsetsize) == bytes(tiff.tiff.offsetsize)
    return not ends_properly or (tiff.imagej_metadata or {}).get("images", 1) > len(tiff.pages)


def _has_all_pixels(series: TiffPageSeries) -> bool:
    first = series.keyframe
    if len(first.dataoffsets) < math.prod(first.chunked):
        return False
    if series.dataoffset is None:
        return all(map(_is_whole, series))
    return series.dataoffset + series.nbytes <= first.parent.filehandle.size


def _is_whole(page: TiffPage | TiffFrame | None) -> bool:
    if page is None or len(page.databytecounts) < len(page.dataoffsets):
        return False
    segments = zip(page.dataoffsets, page.databytecounts, strict=False)
    return all(start + length <= page.parent.filehandle.size for start, length in segments)


def _is_opacity(sample: NDArray[Any]) -> bool:
    """Tell true alpha from a fourth channel, which Python's TIFF writers declare as alpha."""
    opaque = np.iinfo(sample.dtype).max if sample.dtype.kind in "ui" else 1
    lowest, highest = sample.min(), sample.max()
    return bool(
        lowest == highest or (highest == opaque and np.isin(sample, (0, opaque)).mean() > 0.9)
    )


def _calibrate(scan: Scan, tiff: TiffFile, series: TiffPageSeries) -> Scan:
    page = series.keyframe
    tagged = {axis: 1 / n for axis, n in zip("XY", page.resolution, strict=True) if n}
    if series.kind == "ome":
        images = tifffile.xml2dict(tiff.ome_metadata or "")["OME"]["Image"]
        image = images[tiff.series.index(series)] if isinstance(images, list) else images
        return _calibrate_ome(scan, image["Pixels"])
    if imagej := tiff.imagej_metadata:
        seconds = imagej.get("tunit", "sec") in ("s", "sec")
        scan = replace(scan, interval=imagej.get("finterval") if seconds else None)
        if "unit" in imagej or page.resolutionunit == RESUNIT.NONE:
            depth, unit = {"Z": abs(imagej.get("spacing", 1))}, imagej.get("unit", PIXEL)
            units = {axis: imagej.get(f"{axis.lower()}unit", unit) for axis in "ZYX"}
            return _calibrate_by_axis(scan, tagged | depth, units)
    if (stk := tiff.stk_metadata) and stk.get("SpatialCalibration"):
        sizes = {axis: stk.get(f"{axis}Calibration") for axis in "XY"}
        sizes["Z"] = abs(stk.get("ZDistance", [0])[0])
        return scan.calibrated(sizes, stk.get("CalibrationUnits"))
    if lsm := tiff.lsm_metadata:
        return scan.calibrated({axis: 1e6 * lsm[f"VoxelSize{axis}"] for axis in "ZYX"}, "µm")
    microns = _TAG_MICRONS.get(page.resolutionunit, 0)
    if tagged.get("X", 0) * microns >= _COARSEST_TAGGED_PIXEL:
        return scan
    return scan.calibrated({axis: size * microns for axis, size in tagged.items()}, "µm")


def _calibrate_ome(scan: Scan, pixels: dict[str, Any]) -> Scan:
    if pixels.get("TimeIncrementUnit", "s") == "s":
        scan = replace(scan, interval=pixels.get("TimeIncrement"))
    sizes = {axis: pixels.get(f"PhysicalSize{axis}", 0) for axis in "ZYX"}
    units = {axis: as_unit(pixels.get(f"PhysicalSize{axis}Unit", "µm")) for axis in "ZYX"}
    return _calibrate_by_axis(scan, sizes, units) if units["X"] in MICRONS else scan


def _calibrate_by_axis(scan: Scan, sizes: dict[str, float], units: dict[str, str]) -> Scan:
    """Each axis has a unit of its own. One that cannot be converted to X's states no size."""
    units = {axis: as_unit(unit) for axis, unit in units.items()}
    factors = factors_to(units["X"])
    sizes = {axis: size * factors.get(units[axis], 0) for axis, size in sizes.items()}
    return scan.calibrated(sizes, units["X"])
