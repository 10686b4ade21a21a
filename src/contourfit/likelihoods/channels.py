"""Mixing an image's channels so that the first tells the classes apart best."""

import numpy as np
from numpy.typing import NDArray


def telling_components(
    background: NDArray[np.float64], objects: NDArray[np.float64], limit: int
) -> NDArray[np.float64]:
    """Return up to `limit` rows of channel weights, from each class's (channels, pixels) values.

    They are the principal axes of the difference between the classes, in mean and in covariance,
    after each channel is scaled to the same spread. The first makes objects the brighter class.
    """
    spreads = np.sqrt(
        (background.var(axis=1) + objects.var(axis=1)) / 2
        + (objects.mean(axis=1) - background.mean(axis=1)) ** 2 / 4
    )
    spreads[spreads == 0] = spreads.max() or 1
    background, objects = background / spreads[:, None], objects / spreads[:, None]
    shift = objects.mean(axis=1) - background.mean(axis=1)
    widening = covariance(objects) - covariance(background)
    _, axes = np.linalg.eigh(np.outer(shift, shift) + widening @ widening / 4)
    axes = axes.T[::-1][:limit]
    return np.where(axes @ shift < 0, -1, 1)[:, None] * axes / spreads


def covariance(values: NDArray[np.floating]) -> NDArray[np.float64]:
    """Of (channels, pixels) values. `np.cov` would leave BLAS's threads spinning on every core."""
    centred = values - values.mean(axis=1, keepdims=True, dtype=float)
    return np.einsum("in,jn->ij", centred, centred) / values.shape[1]
