"""`contourfit info`: what a model expects and what it has learned."""

from collections.abc import Iterator
from dataclasses import is_dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from contourfit.cli.model import FileModel
from contourfit.files.scan import PIXEL
from contourfit.persistence import stored_parts

_LONGEST_SHOWN = 6


def describe_input(model: FileModel) -> str:
    estimator = model.estimator
    picked = f" (--channel {' '.join(map(str, model.channels))})" if model.channels else ""
    size = " × ".join(f"{size:.4g}" for size in estimator.spacing_)
    return f"{estimator.ndim_}-D images with {estimator.n_channels_} channel(s){picked} and " + (
        "no stated pixel size" if model.unit == PIXEL else f"pixels of {size} {model.unit}"
    )


def describe(part: Any, indent: str = "") -> Iterator[str]:
    """Yield a line for each parameter and fitted value. Names that end in _ were fitted."""
    parameters, fitted = stored_parts(part)
    for name, value in (parameters | fitted).items():
        yield f"{indent}{name}: {_brief(value)}"
        if isinstance(value, BaseEstimator) or is_dataclass(value):
            yield from describe(value, indent + "  ")


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.size > _LONGEST_SHOWN:
        return f"array of shape {value.shape}"
    if isinstance(value, np.ndarray | list | tuple):
        return f"[{', '.join(map(_brief, value))}]"
    if isinstance(value, float | np.floating):
        return f"{value:.4g}"
    return type(value).__name__ if hasattr(value, "__dict__") else str(value)
