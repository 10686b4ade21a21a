"""What the ray networks see, against NumPy and SciPy."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter1d, map_coordinates

from contourfit._core import rays


def test_a_view_samples_along_its_axes():
    plane = np.random.default_rng(0).random((30, 50), np.float32)
    centre, axes = np.array([28.0, 40.0]), np.array([[20.0, 9.0], [-5.0, 70.0]])
    grid = (2 * np.indices((rays.SIZE, rays.SIZE)) + 1) / rays.SIZE - 1
    at = (centre[:, None, None] + np.tensordot(axes, grid, 1)) / [[[2]], [[1]]]
    expected = map_coordinates(plane, at, order=1, mode="nearest")
    assert_allclose(rays.view(plane[None], centre, axes, (2, 1))[0], expected, atol=1e-4)


def test_features():
    views = np.random.default_rng(0).random((1, 1, rays.SIZE, rays.SIZE), np.float32)
    curves, sides = rays.FIRST_GUESS * np.float32([[0.8], [1.1]]), np.array([30.0, 90.0])
    inputs, targets = rays.examples(views, views, curves, np.float32([np.log(sides)]))
    points = curves[0][:, None] * rays.RADII[:, None]
    values = map_coordinates(
        views[0, 0], (points + 1) * rays.SIZE / 2 - 0.5, order=1, mode="nearest"
    )
    assert_allclose(targets[0], values * (np.abs(points).max(axis=0) < 1), atol=1e-4)

    outside = np.sort(values[18:28].mean(axis=0))[rays.N_RAYS // 2]
    grey = (values - (values[:11].mean() + outside) / 2) / values.std()
    grey /= np.sqrt(1 + 0.3 * np.abs(grey))
    close, wide = (gaussian_filter1d(grey, sigma, mode="wrap") for sigma in (0.8, 3))
    log_lengths = np.log(np.hypot(*(curves[0] * sides[:, None])))
    expected = {
        11: grey,
        14: np.vstack([close[1:], close[-1:]]),
        17: wide,
        22: np.maximum.accumulate(close[::-1])[::-1],
        26: np.hypot(*points),
        31: log_lengths - log_lengths.mean() + 0 * grey,
    }
    for index, plane in expected.items():
        assert_allclose(inputs[0, index], plane, atol=1e-3)


def test_smoothing_keeps_an_ellipse_and_flattens_a_ripple():
    ellipse = rays.FIRST_GUESS * np.float32([[0.5], [1.2]]) + np.float32(0.1)
    ripple = np.float32(0.03 * (-1) ** np.arange(rays.N_RAYS))
    assert_allclose(rays.smoothed(ellipse + ripple, 30), ellipse, atol=1e-3)
