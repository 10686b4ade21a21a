"""Scorers for scikit-learn's `scoring=`: a metric's mean over images, where higher is better."""

from collections.abc import Callable
from typing import Any

import numpy as np

from contourfit.images.collection import Collection, as_batch, check_paired
from contourfit.metrics.masks import boundary_distance, dice, hausdorff_distance, iou
from contourfit.metrics.matching import object_score


def dice_scorer(estimator: Any, images: Collection, masks: Collection) -> float:
    """The mean `dice` of the estimator's masks."""
    return _mean(dice, estimator, images, masks)


def iou_scorer(estimator: Any, images: Collection, masks: Collection) -> float:
    """The mean `iou` of the estimator's masks."""
    return _mean(iou, estimator, images, masks)


def boundary_distance_scorer(estimator: Any, images: Collection, masks: Collection) -> float:
    """Minus the mean `boundary_distance`, in the units of the estimator's `spacing`."""
    return -_mean(boundary_distance, estimator, images, masks, spaced=True)


def hausdorff_scorer(estimator: Any, images: Collection, masks: Collection) -> float:
    """Minus the mean 95% `hausdorff_distance`, in the units of the estimator's `spacing`."""
    return -_mean(hausdorff_distance, estimator, images, masks, spaced=True)


def object_scorer(estimator: Any, images: Collection, masks: Collection) -> float:
    """The mean `object_score` of the estimator's labels."""
    return _mean(object_score, estimator, images, masks, method="predict_labels")


def _mean(
    metric: Callable[..., float],
    estimator: Any,
    images: Collection,
    masks: Collection,
    *,
    method: str = "predict",
    spaced: bool = False,
) -> float:
    model, images = _innermost(estimator, images)
    items = as_batch(images, model._layout().array_ndim).items
    found = [
        np.ma.masked_array(result, ~model._parse(item).valid) if np.ma.is_masked(item) else result
        for item, result in zip(items, getattr(model, method)(items), strict=True)
    ]
    truths = as_batch(masks, model.ndim_, "masks").items
    check_paired(found, truths)
    options = {"spacing": model.spacing_} if spaced else {}
    return float(np.mean([metric(*pair, **options) for pair in zip(truths, found, strict=True)]))


def _innermost(estimator: Any, images: Collection) -> tuple[Any, Collection]:
    """Reach through searches and pipelines, which pass on neither labels nor spacing."""
    if hasattr(estimator, "best_estimator_"):
        return _innermost(estimator.best_estimator_, images)
    if hasattr(estimator, "steps"):
        prepared = estimator[:-1].transform(images) if len(estimator) > 1 else images
        return _innermost(estimator[-1], prepared)
    return estimator, images
