"""NIfTI, whose arrays run (x, y, z, t): the reverse of ours."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from contourfit._typing import Labels
from contourfit.files.scan import MICRONS, PIXEL, Scan, check_size


def read_nifti(path: Path) -> Scan:
    image: Any = nibabel.load(path, mmap=False)
    check_size(image.shape, image.get_data_dtype())
    axes = "XYZTCQQ"[: image.ndim]
    steps = dict(zip(axes, map(float, image.header.get_zooms()), strict=True))
    length, time = image.header.get_xyzt_units()
    scan = Scan(
        np.asarray(image.dataobj).T,
        axes[::-1],
        interval=steps.get("T") if time == "sec" else None,
        affine=image.affine,
    )
    sizes = {axis: steps.get(axis) for axis in "ZYX"}
    if length == "unknown":  # the custom is millimetres, but ones are only a writer's default
        length = PIXEL if set(sizes.values()) <= {1, None} else "mm"
    return scan.calibrated(sizes, length)


def write_nifti(path: Path, labels: Labels, like: Scan) -> None:
    """Write labels on the grid of `like`, in its place in the world if it has one."""
    values = labels.T
    if "T" in like.axes and "Z" not in like.axes:
        values = values[:, :, None]
    affine, unit = like.affine, like.unit
    if affine is None:
        scale, unit = (1.0, PIXEL) if unit == PIXEL else (MICRONS[unit] / MICRONS["mm"], "mm")
        affine = np.diag([*np.multiply(like.spacing[::-1], scale), 1, 1][:4])
    image = nibabel.Nifti1Image(values, affine)
    image.header.set_xyzt_units({PIXEL: "unknown", "µm": "micron", "m": "meter"}.get(unit, unit))
    if "T" in like.axes and like.interval:
        image.header.set_xyzt_units(image.header.get_xyzt_units()[0], "sec")
        image.header["pixdim"][4] = like.interval
    nibabel.save(image, path)
