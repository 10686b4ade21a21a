"""What a fitted `ProbabilisticContour` has learned."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy import stats
from sklearn.utils.validation import check_is_fitted

from contourfit import likelihoods, priors
from contourfit.images.collection import Collection, as_training_set
from contourfit.likelihoods.foreign import image_cost
from contourfit.plot.canvas import ORANGE, SKY, axes_or_current
from contourfit.region.estimator import ProbabilisticContour

Curve = tuple[NDArray[Any], NDArray[Any]]

_CLASSES = (("background", SKY), ("object", ORANGE))
_TAIL = 0.002  # the share of a class that may fall off each end of the picture


def likelihood(
    model: ProbabilisticContour,
    images: Collection | None = None,
    masks: Collection | None = None,
    *,
    ax: Axes | None = None,
    channel: int = 0,
) -> Axes:
    """Draw the distributions of background and object.

    With `images` and `masks`, these are histograms of the likelihood's log odds, which shows for
    any likelihood how well it separates the classes. Without them, they are the fitted densities
    of one `channel`, which only the likelihoods of single pixels' values have.
    """
    check_is_fitted(model)
    if images is None:
        curves, name = _fitted_densities(model.likelihood_, channel)
    elif masks is None:
        raise ValueError("the images' masks are needed to tell the classes apart")
    else:
        curves, name = _log_odds_histograms(model, images, masks), "log odds of being object"
    ax = axes_or_current(ax)
    for curve, (label, colour) in zip(curves, _CLASSES, strict=True):
        ax.plot(*curve, color=colour, label=label)
        ax.fill_between(*curve, color=colour, alpha=0.25, linewidth=0)
    ax.set(xlabel=name, ylabel="density", ylim=(0, None))
    ax.legend(frameon=False)
    return ax


def prior(model: ProbabilisticContour, *, ax: Axes | None = None) -> Axes:
    """Draw what the prior costs.

    For the Laplace prior, these are the penalties on area and perimeter. For the calibrated one,
    it is the log odds that a round object's pixels need on average to be kept.
    """
    check_is_fitted(model)
    fitted = model.prior_
    if not isinstance(fitted, priors.Laplace | priors.Calibrated):
        raise TypeError(f"only built-in priors can be drawn, not {type(fitted).__name__}")
    ax = axes_or_current(ax)
    if isinstance(fitted, priors.Calibrated):
        radii = np.geomspace(1, 100) * model.spacing_.min()
        ax.axhline(fitted.area_offset_, color=SKY, linestyle="--", label="area offset")
        needed = fitted.area_offset_ + fitted.boundary_weight_ * model.ndim_ / radii
        ax.semilogx(radii, needed, color=ORANGE, label="with the boundary's cost")
        ax.set(xlabel="radius of a round object", ylabel="log odds needed per pixel")
    else:
        shares, area, perimeter = np.linspace(0, 2.5, 251), fitted.area_, fitted.perimeter_
        ax.plot(shares, [area(s * area.mean) for s in shares], color=ORANGE, label="area")
        hinge = [perimeter(max(s, 1) * perimeter.mean) for s in shares]
        ax.plot(shares, hinge, color=SKY, label="perimeter")
        ax.set(xlabel="multiple of the typical training value", ylabel="cost in nats")
    ax.legend(frameon=False)
    return ax


def _log_odds_histograms(
    model: ProbabilisticContour, images: Collection, masks: Collection
) -> list[Curve]:
    data = as_training_set(images, masks, channel_axis=model.channel_axis_, spacing=model.spacing_)
    odds = np.concatenate([-image_cost(model.likelihood_, x, 1).ravel() for x in data.images])
    labels = np.concatenate([mask.ravel() for mask in data.labels])
    classes = odds[labels == 0], odds[labels > 0]
    ends = np.array([np.quantile(values, [_TAIL, 1 - _TAIL]) for values in classes], float)
    edges = np.histogram_bin_edges(ends, 100)
    centres = (edges[1:] + edges[:-1]) / 2
    return [(centres, np.histogram(values, edges, density=True)[0]) for values in classes]


def _fitted_densities(fitted: object, channel: int) -> tuple[list[Curve], str]:
    """Each class's curve, and the name of what varies along it."""
    if isinstance(fitted, likelihoods.Histogram):
        low, high = fitted.ranges_[0]
        edges = np.linspace(low, high, fitted.densities_.shape[1] + 1)
        shares = fitted.densities_.reshape(*fitted.densities_.shape[:2], -1).sum(axis=-1)
        name = "most telling mixture of the channels"
        if fitted.components_.shape[1] == 1:
            edges, name = edges / fitted.components_.item(), "intensity"
        return [((edges[1:] + edges[:-1]) / 2, s / abs(np.diff(edges))) for s in shares], name
    if isinstance(fitted, likelihoods.Gaussian):
        variances = fitted.covariances_[:, channel, channel]
        classes = stats.norm(fitted.means_[:, channel], np.sqrt(variances))
    elif isinstance(fitted, likelihoods.PoissonGaussian):  # with its variances, made continuous
        means = fitted.means_[:, channel]
        classes = stats.norm(
            means, np.sqrt(fitted.gain_[channel] * (means + fitted.shift_[channel]))
        )
    elif isinstance(fitted, likelihoods.Gamma):
        classes = stats.gamma(fitted.shapes_[:, channel], scale=fitted.scales_[:, channel])
    else:
        raise ValueError(
            f"a {type(fitted).__name__} likelihood has no distributions of intensity; "
            "pass images and masks to see how it separates the classes"
        )
    values = np.linspace(classes.ppf(_TAIL), classes.isf(_TAIL), 200)
    return list(zip(values.T, classes.pdf(values).T, strict=True)), "intensity"
