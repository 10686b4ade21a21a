import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import points_in_poly

from contourfit.objects import fill_contours, find_contours, signed_area


def length(contour):
    return np.linalg.norm(contour - np.roll(contour, 1, axis=0), axis=1).sum()


def distance_from(centre, size):
    return np.hypot(*(np.indices((size, size)) - np.reshape(centre, (2, 1, 1))))


@pytest.mark.parametrize("seed", range(40))
def test_filling_the_contours_gives_the_labels_back(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 4, rng.integers(1, 30, 2)) * 1_000_003
    labels = ndimage.median_filter(labels, 1 + seed % 4)
    cost = rng.choice([-np.inf, -3, -1e-9, 0, 2, np.inf], labels.shape) if seed % 2 else None
    contours, owners = find_contours(labels, cost)
    np.testing.assert_array_equal(fill_contours(contours, owners, labels.shape), labels)


@pytest.mark.parametrize("radius", [10, 17, 30, 100])
@pytest.mark.parametrize("with_cost", [False, True])
def test_discs_have_their_perimeter_and_area(radius, with_cost):
    cost = distance_from((110.3, 109.6), 220) - radius
    (contour,), _ = find_contours(cost < 0, cost if with_cost else None)
    tolerance = 0.004 if with_cost else 0.01
    assert length(contour) == pytest.approx(2 * np.pi * radius, rel=tolerance)
    assert signed_area(contour) == pytest.approx(np.pi * radius**2, rel=tolerance)


def test_a_sharp_edge_stays_put_however_unequal_the_costs():
    mask = distance_from((20.3, 19.6), 40) < 10
    lopsided = np.where(mask, -500, 2)
    np.testing.assert_array_equal(find_contours(mask, lopsided)[0], find_contours(mask)[0])


def test_a_hole_runs_the_other_way():
    radii = distance_from((30, 30), 60)
    contours, owners = find_contours(7 * ((radii > 10.2) & (radii < 20.2)))
    assert owners.tolist() == [7, 7]
    areas = [signed_area(contour) for contour in contours]
    assert areas == pytest.approx([np.pi * 20.2**2, -np.pi * 10.2**2], rel=0.02)
    assert not np.array_equal(contours[0][0], contours[0][-1])


def test_an_object_cut_by_the_frame_is_closed_along_it():
    (contour,), _ = find_contours(distance_from((-0.5, 30), 60) < 20)
    assert contour[:, 0].min() == -0.5
    assert length(contour) == pytest.approx(20 * np.pi + 40, rel=0.02)


def test_a_diagonal_line_has_one_contour():
    assert len(find_contours(np.eye(9, dtype=bool))[0]) == 1


def test_nothing_has_no_contours():
    contours, owners = find_contours(np.zeros((3, 4)))
    assert contours == []
    assert not fill_contours(contours, owners, (3, 4)).any()


@pytest.mark.parametrize("seed", range(10))
def test_filling_agrees_with_a_point_in_polygon_test(seed):
    polygon = np.random.default_rng(seed).uniform(-10, 40, (9, 2))
    expected = points_in_poly(np.argwhere(np.ones((25, 31))), polygon).reshape(25, 31)
    np.testing.assert_array_equal(fill_contours([polygon], [1], (25, 31)), expected)


def test_volumes_and_mismatched_costs_are_refused():
    with pytest.raises(ValueError, match="2-D only"):
        find_contours(np.ones((3, 3, 3)))
    with pytest.raises(ValueError, match="differ in shape"):
        find_contours(np.ones((3, 3)), np.ones((3, 2)))


@pytest.mark.parametrize("shape", [(9,), (9, 9, 3), (2000, 2000, 0)])
def test_only_a_plane_can_be_filled(shape):
    with pytest.raises(ValueError, match="2-D only"):
        fill_contours([[[1, 1], [5, 1], [5, 5]]], [1], shape)
