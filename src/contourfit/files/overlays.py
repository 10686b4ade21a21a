"""Pictures of results, as the bytes of a file."""

from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from contourfit import plot
from contourfit.segmentation import Segmentation

_DPI = 100


def outlines_png(image: NDArray[Any], result: Segmentation) -> bytes:
    """Draw outlines over an image with its channels last, at about its own size."""
    shape = np.array(result.mask.shape[-2:]) * result.spacing[-2:]
    longest = np.clip(max(result.mask.shape[-2:]), 512, 2048)
    figure = Figure(np.maximum(shape[::-1] * longest / shape.max(), 1) / _DPI)
    plot.outlines(image, result, ax=figure.add_axes((0, 0, 1, 1), frame_on=False))
    return _encode(figure, "png")


def errors_jpeg(image: NDArray[Any], truth: NDArray[Any], result: Segmentation) -> bytes:
    """Draw the outlines that were found, beside the pixels that differ from the truth."""
    figure = Figure((12, 6.4))
    left, right = figure.subplots(
        1, 2, gridspec_kw={"left": 0, "right": 1, "top": 1, "wspace": 0.02}
    )
    z = int((truth > 0).sum(axis=(1, 2)).argmax()) if truth.ndim == 3 else None
    plot.outlines(image, result, ax=left, z=z)
    plot.errors(image, truth, result, ax=right, z=z)
    return _encode(
        figure, "jpeg", bbox_inches="tight", pil_kwargs={"quality": 85, "subsampling": 0}
    )


def _encode(figure: Figure, kind: str, **options: Any) -> bytes:
    content = BytesIO()
    figure.savefig(content, format=kind, dpi=_DPI, **options)
    return content.getvalue()
