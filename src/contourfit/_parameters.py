"""Checks of the options that users pass."""

import math
from numbers import Integral, Real
from typing import Any


def check_number(
    value: Any, name: str, low: float = -math.inf, high: float = math.inf, *, whole: bool = False
) -> None:
    """Refuse anything but a finite number from `low` to `high`."""
    # The abstract classes are slow to check, so the usual types come first.
    types = (int, Integral) if whole else (float, Real)
    is_number = isinstance(value, types) and math.isfinite(value)
    if not (is_number and low <= float(value) <= high):
        bounds = f" from {low:g} to {high:g}" if high < math.inf else f" of at least {low:g}"
        kind = "an integer" if whole else "a finite number"
        raise ValueError(f"{name} must be {kind}{bounds if low > -math.inf else ''}, not {value!r}")


def check_choice(value: object, name: str, choices: tuple[str, ...]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {choices}, not {value!r}")
