"""An image's statistics, against NumPy."""

import numpy as np
import pytest

from contourfit._core.exposure import extremes
from contourfit.images.exposure import measure_exposure


@pytest.mark.parametrize("scale", [1e-30, 1, -1e30])
@pytest.mark.parametrize("size", [1, 7, 1000, 40_001, 600_001])
def test_extremes(size, scale):
    values = np.float32(scale * np.random.default_rng(size).normal(size=size))
    assert extremes(np.array([values, -values]), 3) == [
        (values.min(), values.max()),
        (-values.max(), -values.min()),
    ]
    for spoiler in (np.nan, -np.nan, np.inf, -np.inf):
        values[size // 2] = spoiler
        assert np.isnan(extremes(values[None], 3)).all()


@pytest.mark.parametrize("shape", [(2, 2), (40, 64), (200, 220), (8, 10, 12)])
def test_levels_are_the_sorted_means_of_blocks(shape):
    planes = np.random.default_rng(0).normal(size=(2, *shape)).astype(np.float32)
    blocks = planes.reshape(2, *(n for size in shape for n in (size // 2, 2)))
    means = blocks.mean(axis=tuple(range(2, blocks.ndim, 2)), dtype=float).reshape(2, -1)
    np.testing.assert_allclose(measure_exposure(planes, None).levels, np.sort(means), rtol=1e-6)


def test_gain_needs_the_noise_and_the_contrast_to_agree():
    rng = np.random.default_rng(0)
    signal, noise = np.float32([np.indices((64, 64))[0] > 40]), rng.normal(0, 0.02, (1, 64, 64))
    typical = np.array(measure_exposure(np.float32(signal + noise), None).scales)
    brighter, dimmer_lamp = np.float32([5 * (signal + noise), signal / 5 + noise])
    assert measure_exposure(brighter, None).gain(typical) == pytest.approx(5)
    assert measure_exposure(dimmer_lamp, None).gain(typical) == 1
