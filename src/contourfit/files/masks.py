"""Masks as people save them, read as training labels."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from nibabel import aff2axcodes
from numpy.typing import NDArray

from contourfit.files.reading import ReadOptions, blaming, read_image, read_stored
from contourfit.files.scan import Scan
from contourfit.images.smearing import is_smeared, sharpened


def read_pair(
    image_path: Path, mask_path: Path, options: ReadOptions, *, scribbles: bool, stack: str = ""
) -> tuple[Scan, Scan]:
    """Read an image and its mask: 0 for background, -1 unlabelled, and a value per object."""
    mask = read_stored(mask_path, replace(options, series=None))
    flat = len(mask.axes.replace("S", "")) == 2  # then a stack of planes can only be channels
    image = read_image(image_path, options, stack=stack or ("C" if flat else ""))
    with blaming(mask_path):
        axes = (options.axes or image.axes).replace("C", "")
        mask = _without_colours(mask, len(axes), scribbles)
        if sorted(mask.axes) == sorted(axes) and not options.axes:
            axes = mask.axes  # otherwise the image decides: Fiji calls every stack's planes slices
        if len(axes) == mask.values.ndim:
            mask = mask.arranged(axes)
        _check_alignment(image, mask, image_path.name, options.rotate)
        labels = _from_scribbles(mask) if scribbles else _from_mask(mask)
    return image, replace(mask, values=labels)


def _without_colours(mask: Scan, ndim: int, scribbles: bool) -> Scan:
    """Turn a palette or a colour axis into one value per pixel."""
    values, axes = mask.values, mask.axes.replace("S", "C")
    if mask.palette is not None:
        black = mask.palette.max(axis=1) == 0
        shuffled = not scribbles and not black[0] and black[values].any()
        return (
            replace(mask, values=np.where(black[values], 0, values + np.int32(1)))
            if shuffled
            else mask
        )
    if "C" not in axes or values.ndim == ndim:
        return mask
    colours = np.moveaxis(values, axes.index("C"), -1)
    painted = None
    if mask.alpha:
        colours, opacity = colours[..., :-1], colours[..., -1]
        painted = opacity > opacity.max() / 2 if np.ptp(opacity) else None
    if mask.lossy or (colours == colours[..., :1]).all():
        values = colours.max(axis=-1)
    elif scribbles:
        raise ValueError(
            "scribbles must be painted as values (1 background, 2 object), not colours"
        )
    else:
        values = _number_colours(colours, has_transparency=painted is not None)
        if is_smeared(values):
            values, mask = colours.max(axis=-1), replace(mask, lossy=True)
    if painted is not None:  # a layer painted over the image, perhaps in black
        values = np.where(painted, values if values[painted].any() else 1, 0)
    return replace(mask, values=values, axes=axes.replace("C", ""))


def _number_colours(colours: NDArray[Any], *, has_transparency: bool) -> NDArray[Any]:
    """Give each colour a number, and 0 to the background: black, or else white."""
    numbers = np.zeros(colours.shape[:-1], np.int64)
    for channel in np.moveaxis(colours, -1, 0):
        levels, ranks = np.unique(channel, return_inverse=True)
        numbers = np.unique(numbers * len(levels) + ranks, return_inverse=True)[1]
    if has_transparency:
        return numbers + 1
    black, white = ~colours.any(axis=-1), (colours == colours.max()).all(axis=-1)
    if not (black.any() or white.any()):
        raise ValueError(
            "it has neither black nor white, so its background is unclear; make it black"
        )
    return np.where(black if black.any() else white, 0, numbers + 1)


def _check_alignment(image: Scan, mask: Scan, name: str, rotate: bool | None) -> None:
    shape = image.values.shape[: len(image.axes.removesuffix("C"))]
    if rotate is None and image.orientation != mask.orientation:
        on_its_side = max(image.orientation, mask.orientation) > 4 and shape[0] != shape[1]
        if not (on_its_side and shape == mask.values.shape):
            raise ValueError(
                f"it may not line up with {name}, since one of them has an EXIF rotation. Pass "
                "--no-rotate if the mask was drawn on the picture as stored (as Fiji shows it), "
                "or --rotate if on the upright picture"
            )
    if shape != mask.values.shape:
        raise ValueError(f"it has shape {mask.values.shape}, but {name} has shape {shape}")
    if image.affine is None or mask.affine is None or np.array_equal(mask.affine, np.eye(4)):
        return
    directions = ["".join(map(str, aff2axcodes(scan.affine))) for scan in (mask, image)]
    if directions[0] != directions[1]:
        raise ValueError(f"its axes run {directions[0]}, but those of {name} run {directions[1]}")


def _from_scribbles(mask: Scan) -> NDArray[Any]:
    if mask.lossy:
        raise ValueError("JPEG compression has changed the scribbles' values; save as PNG or TIFF")
    return mask.values.astype(np.result_type(mask.values.dtype, np.int8)) - 1


def _from_mask(mask: Scan) -> NDArray[Any]:
    values = mask.values
    smeared = mask.lossy or (values.dtype == np.uint8 and is_smeared(values))
    if not (smeared and values.any()):
        return values
    if (sharp := sharpened(values)) is None:
        raise ValueError(
            "JPEG compression or smoothing has mixed its values, and it is not a plain "
            "bright-on-black mask; save the original as PNG or TIFF (16-bit, if its objects "
            "really are specks)"
        )
    return sharp
