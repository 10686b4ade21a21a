"""Running built-in likelihoods and users' own through one pair of calls."""

from typing import Any

import numpy as np
from sklearn.base import clone

from contourfit._typing import Floats
from contourfit.images.folds import Folds
from contourfit.images.image import Image, as_pixel_values
from contourfit.likelihoods.base import BaseLikelihood


def is_built_in(likelihood: Any) -> bool:
    """False also for a subclass that overrides the public methods, so that those are called."""
    kind = type(likelihood)
    fit, cost = getattr(kind, "fit", None), getattr(kind, "cost", None)
    return fit is BaseLikelihood.fit and cost is BaseLikelihood.cost


def runs_foreign_code(likelihood: Any) -> bool:
    return not is_built_in(likelihood) or likelihood._runs_foreign_code


def cross_fit(likelihood: Any, folds: Folds, seed: int, n_threads: int) -> tuple[Any, list[Floats]]:
    """Return a fitted copy, and each window's costs under a copy that never saw its labels."""
    if is_built_in(likelihood):
        fitted = clone(likelihood)
        return fitted, fitted.cross_fit(folds, seed, n_threads)

    def fit(part: Folds) -> Any:
        model = clone(likelihood, safe=False)
        model.fit(*part.training.to_arrays())
        return model

    models = [fit(folds.without(fold)) for fold in range(folds.count)]
    costs = folds.held_out(
        lambda i, fold, _: image_cost(models[fold], folds.windows[i].image, 1), 1
    )
    return fit(folds), costs


def image_cost(likelihood: Any, image: Image, n_threads: int) -> Floats:
    """A new array of the image's costs under a fitted likelihood."""
    if is_built_in(likelihood):
        return likelihood.image_cost(image, n_threads)
    name = f"the cost that {type(likelihood).__name__} gave for {image.name}"
    return np.array(as_pixel_values(likelihood.cost(image.to_array()), image, name))
