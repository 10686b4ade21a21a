"""`segment_edges` without a starting curve."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, gaussian_gradient_magnitude
from scipy.spatial import KDTree
from sklearn.exceptions import ConvergenceWarning

import contourfit as cf
from contourfit._core.density import KernelSum, edge_kernels
from contourfit.metrics import dice
from contourfit.objects import signed_area


@pytest.mark.parametrize("shape", [cf.datasets.star, cf.datasets.guitar])
@pytest.mark.parametrize("seed", range(3))
def test_damaged_outlines_give_one_contour(shape, seed):
    case = shape(edges=True, random_state=seed)
    result = cf.segment_edges(case.image)
    assert result.converged
    assert len(result.contours) == 1
    assert dice(case.mask, result.mask) > 0.96


@pytest.mark.parametrize("radius", [8, 12.5, 30])
def test_a_disc_keeps_its_radius(draw, radius):
    blurred = gaussian_filter(draw.cover(radius + 0.5) - draw.cover(radius - 0.5), 0.5)
    for edge_map in (draw.rim(radius), blurred):
        (contour,) = cf.segment_edges(edge_map).contours
        errors = np.hypot(*(contour - draw.centre).T) - radius
        assert abs(errors.mean()) < 0.1
        assert np.median(np.abs(errors)) < 0.1


def test_the_default_cutoff_moves_no_contour(draw, monkeypatch):
    edge_map = cf.datasets.guitar(edges=True).image
    (cut,) = cf.segment_edges(edge_map).contours

    def uncut(*arguments):
        kernels = edge_kernels(*arguments)
        return KernelSum(kernels.points, kernels.weights, kernels.variances, np.inf)

    monkeypatch.setattr("contourfit.snake.classical.edge_kernels", uncut)
    (exact,) = cf.segment_edges(edge_map).contours
    assert KDTree(exact).query(cut)[0].max() < 0.01


def test_a_gap_closes_and_a_concavity_opens(draw):
    mask = np.zeros((96, 96), bool)
    mask[15:80, 15:80] = True
    mask[15:65, 43:53] = False
    edge_map = draw.outline(mask)
    edge_map[79, 40:50] = False
    found = cf.segment_edges(edge_map).mask
    assert found[70:79, 40:50].all()
    assert not found[15:63, 45:51].any()


def test_nested_outlines_alternate_between_object_and_hole(draw):
    result = cf.segment_edges(draw.rim(40) | draw.rim(26) | draw.rim(10))
    assert dice(draw.disc(40) ^ draw.disc(26) ^ draw.disc(10), result.mask) > 0.98
    assert sorted(np.sign([signed_area(c) for c in result.contours])) == [-1, 1, 1]
    assert result.labels.max() == 2


def test_objects_that_share_a_wall_stay_apart(draw):
    edge_map = draw.rim(30)
    edge_map[18:78, 48] = True
    result = cf.segment_edges(edge_map)
    assert sorted([result.labels[47, 35], result.labels[47, 60]]) == [1, 2]
    assert dice(draw.disc(30), result.mask) > 0.98


@pytest.mark.parametrize("centre", [(5, 50), (90, 92), (-10, 40)])
def test_objects_cut_by_the_frame_are_closed_along_it(draw, centre):
    result = cf.segment_edges(draw.rim(25, centre))
    assert len(result.contours) == 1
    assert dice(draw.disc(25, centre), result.mask) > 0.97


def test_lines_that_stop_short_of_the_frame_enclose_nothing():
    edge_map = np.zeros((96, 96))
    edge_map[8:60, 60] = edge_map[60, 60:88] = 1
    assert not cf.segment_edges(edge_map).mask.any()


def test_a_continuous_map_of_a_noisy_image(draw):
    edge_map = gaussian_gradient_magnitude(draw.noisy(draw.cover(), noise=0.3), 2)
    assert dice(draw.disc(), cf.segment_edges(edge_map).mask) > 0.98


@pytest.mark.parametrize("fill", [0, 1])
def test_a_constant_map_is_empty(fill):
    result = cf.segment_edges(np.full((40, 40), fill))
    assert not result.mask.any()
    assert result.contours == []


@pytest.mark.parametrize("share", [0.01, 0.05, 0.1, 0.2, 0.5, None])
def test_pure_clutter_is_empty(share):
    noise = np.random.default_rng(0).random((200, 200))
    assert cf.segment_edges(noise < share if share else noise).mask.mean() < 0.001


def test_running_out_of_steps_warns_and_cancelling_does_not(draw):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert not cf.segment_edges(draw.rim(), draw.circle(10), max_iter=3).converged
    cancelled = cf.segment_edges(draw.rim(), draw.circle(10), callback=lambda done: done > 0)
    assert (cancelled.converged, cancelled.n_iter) == (False, 1)
    progress = []
    assert cf.segment_edges(draw.rim(), draw.circle(10), callback=progress.append).converged
    assert progress == sorted(progress)
    assert progress[-1] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"floor": 2}, "floor"),
        ({"max_iter": 0}, "max_iter"),
        ({"closed": False}, "init="),
        ({"fixed_ends": True}, "closed=False"),
        ({"init": [[1, 1], [1, 1], [2, 2]]}, "different points"),
        ({"init": [[1, 1], [5, np.nan], [2, 2]]}, "NaN"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        cf.segment_edges(np.eye(9), **options)
