"""Masks whose outlines have been smeared by resizing, anti-aliasing or a spell as JPEG."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter

from contourfit._typing import Mask

_FEW_SHADES = 16
_WIDEST_RIM = 4  # pixels
_DIMMEST_OBJECT = 64  # lower values are labels, and drown in the noise


def is_smeared(values: NDArray[Any]) -> bool:
    """Whether most values occur only as specks and rims."""
    corner, others = (
        values[..., 1:, 1:],
        (values[..., :-1, 1:], values[..., 1:, :-1], values[..., :-1, :-1]),
    )
    solid = np.logical_and.reduce([corner == other for other in others])
    shades, solid_shades = (
        np.count_nonzero(np.bincount(v.ravel())) for v in (values, corner[solid])
    )
    return bool(shades > _FEW_SHADES and solid_shades < shades / 2)


def sharpened(values: NDArray[Any]) -> Mask | None:
    """The mask that was smeared, if that was plainly bright on black; otherwise None."""
    level = np.median(values[values > values.max() / 2])
    in_between = np.mean(np.abs(values[values > level / 6] - level) > level / 4)
    if level < _DIMMEST_OBJECT or values.min() > level / 6 or in_between > 0.3:
        return None
    sharp = values > level / 2
    dim = (values > level / 6) & ~sharp
    stray = dim & ~maximum_filter(sharp, 2 * _WIDEST_RIM + 1)  # objects of their own, not rims
    return None if 2 * np.count_nonzero(stray) > np.count_nonzero(dim) else sharp
