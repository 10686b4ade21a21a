"""How far tiles must overlap, and where they may start, for a fitted model."""

import numpy as np

from contourfit.likelihoods.base import BaseLikelihood
from contourfit.region.estimator import ProbabilisticContour
from contourfit.region.instances.grid import MOST_PIXELS_PER_RADIUS
from contourfit.tiling.grid import Shape

#: By dimension, in pixels of the finest axis: for the solver, and for users' own models.
_LEAST_MARGIN = {2: 96, 3: 32}
_LEAST_MARGIN_OF_A_COARSE_AXIS = 8
#: Features reach this far only through the tails of many filters in a row. Beyond it, no cost
#: moved by more than 0.001 nats in the models that were tried.
_USEFUL_REACH = 0.53
_RADII = 4  # an object on the edge of a core, and the neighbours that it may be joined to
_SOLVER_RUN = 16  # pixels of a row that rest together


def margins(model: ProbabilisticContour) -> Shape:
    spacing, likelihood, relief = model.spacing_, model.likelihood_, model.splitter_.relief
    least = _LEAST_MARGIN[model.ndim_] * spacing.min() / spacing
    needs = [np.maximum(least, _LEAST_MARGIN_OF_A_COARSE_AXIS)]
    if isinstance(likelihood, BaseLikelihood):
        needs.append(_USEFUL_REACH * likelihood.spacing_ / spacing * likelihood.margin())
    elif hasattr(likelihood, "margin"):
        needs.append(np.broadcast_to(likelihood.margin(), model.ndim_))
    if relief is not None:
        needs.append(_RADII * relief.radius / spacing)
    return tuple(np.ceil(np.max(needs, axis=0)).astype(int).tolist())


def periods(model: ProbabilisticContour) -> Shape:
    """Windows that start at multiples of these have the whole image's pyramids."""
    spacing, likelihood, relief = model.spacing_, model.likelihood_, model.splitter_.relief
    needs = [np.r_[np.ones(model.ndim_ - 1), _SOLVER_RUN]]
    if isinstance(likelihood, BaseLikelihood):
        needs.append(likelihood.spacing_ / spacing * likelihood.period())
    if relief is not None:
        needs.append(relief.radius / spacing / MOST_PIXELS_PER_RADIUS)
    return tuple((2 ** np.ceil(np.log2(np.max(needs, axis=0)))).astype(int).tolist())
