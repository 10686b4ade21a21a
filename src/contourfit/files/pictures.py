"""PNG and JPEG."""

from pathlib import Path

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from contourfit.files.scan import Scan, check_size

Image.MAX_IMAGE_PIXELS = None  # check_size sets the limit, for every format alike


def read_picture(path: Path, *, rotate: bool) -> Scan:
    """Read a picture, turned as its EXIF tag says if `rotate`."""
    with Image.open(path, formats=["PNG", "JPEG"]) as picture:
        check_size((picture.height, picture.width, len(picture.getbands())), np.uint16)
        png = picture.format == "PNG"
        if png and getattr(picture, "is_animated", False):
            raise ValueError("it is an animated PNG; save a time series as TIFF")
        orientation = picture.getexif().get(ExifTags.Base.Orientation) or 1
        if rotate and orientation != 1:
            values = np.asarray(ImageOps.exif_transpose(picture))
        elif png and picture.mode in ("RGB", "RGBA"):  # Pillow would cut 16-bit colour to 8
            values = imagecodecs.png_decode(path.read_bytes())
        else:
            values = np.asarray(picture)
        return Scan(
            values,
            "YXS"[: values.ndim],
            palette=_colour_table(picture),
            alpha=png and values.shape[2:] in ((2,), (4,)),
            lossy=not png,
            orientation=orientation,
        )


def _colour_table(picture: Image.Image) -> NDArray[np.uint8] | None:
    """Return a palette that holds the picture's colours, but not one that only displays it.

    A display palette (grey, inverted, green, "Fire") is a smooth ramp over all 256 values, but
    for its ends, which may flag saturation.
    """
    if picture.mode != "P":
        return None
    colours = np.reshape(picture.getpalette() or [], (-1, 3))
    is_ramp = len(colours) == 256 and np.abs(np.diff(colours[1:-1], axis=0)).max() <= 32
    return None if is_ramp else colours.astype(np.uint8)
