"""Bringing the parts of an older model file up to date, so that they give the results they gave."""

from typing import Any

import numpy as np


def upgraded(name: str, arguments: dict[str, Any], version: int) -> dict[str, Any]:
    """Return today's arguments for a part of this type, from those of a file in this format."""
    if version < 2 and name == "Features":
        return arguments | {"objects_may_be_zero": True}
    if version < 2 and name == "Relief":  # it lacks the four features of the costs
        return arguments | {"size": 0.0, "weights": np.pad(arguments["weights"], (0, 4))}
    if version < 2 and name == "BoxEdgeMap":  # its networks lack the last two features
        stages = np.pad(arguments["stages"], [(0, 0), (0, 0), (0, 2), (0, 0)])
        return arguments | {"stages": stages}
    return arguments
