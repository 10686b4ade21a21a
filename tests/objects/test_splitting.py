import numpy as np
import pytest
from scipy import ndimage

from contourfit.metrics import object_score
from contourfit.objects import split_at_necks
from contourfit.objects.splitting import seeded_objects


def random_mask(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 24, 2 + seed % 2)
    mask = ndimage.gaussian_filter(rng.normal(size=shape), seed % 3) > -0.1
    mask.flat[0] = False
    return mask, tuple(rng.uniform(0.3, 3, mask.ndim))


def two_balls(offset, radius, spacing):
    """Each pixel of two overlapping balls, labelled by the nearer centre."""
    axes = [np.arange(-2.2 * radius, 2.2 * radius, size) for size in spacing]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    distances = [np.linalg.norm(points - side * np.array(offset), axis=-1) for side in (-0.5, 0.5)]
    return (np.argmin(distances, axis=0) + 1) * (np.min(distances, axis=0) < radius)


@pytest.mark.parametrize("seed", range(24))
def test_objects_are_connected_and_make_up_the_mask(seed):
    mask, spacing = random_mask(seed)
    labels = split_at_necks(mask, spacing)
    np.testing.assert_array_equal(labels > 0, mask)
    for label in range(1, labels.max() + 1):
        assert ndimage.label(labels == label, np.ones((3,) * mask.ndim))[1] == 1


@pytest.mark.parametrize("degrees", range(0, 180, 11))
def test_overlapping_discs_are_split_at_the_neck(degrees):
    offset = 32 * np.array([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])
    truth = two_balls(offset, 22, (1, 1))
    assert object_score(truth, split_at_necks(truth > 0)) >= 0.9


@pytest.mark.parametrize("offset", [(30, 0, 0), (0, 30, 0), (18, 17, 16)])
def test_overlapping_balls_in_thick_slices_are_split(offset):
    truth = two_balls(offset, 20, (4, 1, 1))
    assert object_score(truth, split_at_necks(truth > 0, (4, 1, 1))) >= 0.8


def test_shapes_without_a_neck_stay_whole():
    rows, cols = np.ogrid[-40:40, -40:40]
    radii = np.hypot(rows, cols)
    ring, ellipse = (radii > 25) & (radii < 31), np.hypot(rows + cols, (rows - cols) * 4) < 50
    for mask in (ring, ellipse, np.eye(50), np.ones((30, 30)), np.ones((1, 1))):
        assert split_at_necks(mask).max() == 1


def test_seeds_split_and_join_objects():
    labels = np.array([[1, 1, 1, 1, 0, 2, 2, 3, 3, 0, 4, 0, 5]], np.int32)
    seeds = np.array([[2, 0, 0, 3, 1, 9, 0, 0, 9, 0, 9, 0, 0]], np.int32)
    expected = [[1, 1, 2, 2, 0, 3, 3, 3, 3, 0, 4, 0, 0]]
    assert seeded_objects(labels, seeds, (1.0, 1.0)).tolist() == expected
