import numpy as np
import pytest
from scipy import ndimage

from contourfit.images.distance import distance_to_background, nearest_background


def random_mask(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 24 if seed < 24 else [300, 70][seed % 2], 2 + seed % 2)
    mask = ndimage.gaussian_filter(rng.normal(size=shape), seed % 3) > [-0.1, -0.5][seed % 5 == 0]
    mask.flat[rng.integers(mask.size)] = False
    return mask, tuple(rng.uniform(0.3, 3, mask.ndim))


@pytest.mark.parametrize("seed", range(32))
def test_distances_agree_with_scipy(seed):
    mask, spacing = random_mask(seed)
    expected = ndimage.distance_transform_edt(mask, spacing)
    found = distance_to_background(mask, spacing, 1 + seed % 4)
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    nearest = nearest_background(mask, spacing, 1 + seed % 4)
    steps = np.subtract(np.unravel_index(nearest, mask.shape), np.indices(mask.shape))
    assert not mask.take(nearest).any()
    np.testing.assert_allclose(np.linalg.norm(steps.T * spacing, axis=-1).T, expected, rtol=1e-5)


@pytest.mark.parametrize("seed", range(32))
def test_ties_go_as_in_scipy(seed):
    mask, _ = random_mask(seed)
    expected = ndimage.distance_transform_edt(mask, return_distances=False, return_indices=True)
    found = nearest_background(mask, (0.3,) * mask.ndim, 1 + seed % 4)
    np.testing.assert_array_equal(found, np.ravel_multi_index(expected, mask.shape))


def test_without_background_the_nearest_pixel_is_still_in_the_image():
    assert np.isin(nearest_background(np.ones((4, 5, 6), bool), (1, 2, 3)), range(120)).all()
