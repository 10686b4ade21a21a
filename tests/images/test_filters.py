import numpy as np
import pytest
from scipy import ndimage
from skimage.transform import resize

from contourfit.images import filters

SHAPES = [(1, 1), (1, 9), (7, 2), (40, 75), (1, 5, 33), (9, 12, 10), (300, 301)]


def noise(shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("shape", SHAPES)
def test_gaussian_matches_scipy(shape):
    expected = ndimage.gaussian_filter(noise(shape), 2.0, mode="nearest", truncate=3.5)
    np.testing.assert_allclose(
        filters.gaussian(noise(shape), 2.0, n_threads=2), expected, atol=1e-6
    )


def test_derivative_of_a_ramp_is_its_slope():
    ramp = np.add.outer(3.0 * np.arange(30), -2.0 * np.arange(30))
    slopes = [filters.gaussian(ramp, 1.5, derivative_axis=axis)[15, 15] for axis in (0, 1)]
    np.testing.assert_allclose(slopes, [3, -2], rtol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_halving_keeps_the_even_pixels_of_a_binomial_blur(shape):
    expected = np.pad(noise(shape), (0, 1), mode="edge")
    for axis in range(len(shape)):
        expected = ndimage.correlate1d(
            expected, np.array([1, 4, 6, 4, 1]) / 16, axis, mode="nearest"
        )
    even = (slice(None, None, 2),) * len(shape)
    np.testing.assert_allclose(filters.halve(noise(shape)), expected[even], atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("largest", [False, True])
def test_extremes_match_scipy(shape, largest):
    reference = ndimage.maximum_filter if largest else ndimage.minimum_filter
    found = filters.extreme(noise(shape), [2] * len(shape), largest=largest)
    np.testing.assert_array_equal(found, reference(noise(shape), 5, mode="nearest"))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("zooms", [(1.7, 2, 1.3), (0.4, 0.8, 0.3), (1, 0.5, 3)])
def test_resize_matches_scikit_image(shape, zooms):
    target = [max(round(n * zoom), 1) for n, zoom in zip(shape, zooms, strict=False)]
    for anti_alias, tolerance in ((False, 1e-5), (True, 2e-3)):  # its blur is cut off later
        expected = resize(noise(shape), target, mode="edge", anti_aliasing=anti_alias)
        found = filters.resize(noise(shape), target, anti_alias=anti_alias, n_threads=2)
        np.testing.assert_allclose(found, expected, atol=tolerance)
