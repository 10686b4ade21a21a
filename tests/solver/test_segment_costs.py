import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import ndimage
from sklearn.exceptions import ConvergenceWarning

import contourfit as cf
from contourfit.solver import solve, solve_masks


def assert_same(first, second):
    np.testing.assert_array_equal(first.field, second.field)
    assert (first.energy, first.gap, first.n_iter) == (second.energy, second.gap, second.n_iter)


def radii(shape, spacing=1.0):
    offsets = np.indices(shape).T - (np.array(shape) - 1) / 2
    return np.linalg.norm(offsets * spacing, axis=-1).T


@pytest.mark.parametrize("shape", [(301, 333), (3, 30_000), (9, 90, 130), (150, 21, 30)])
def test_any_number_of_threads_gives_the_same_bits(noisy_costs, shape):
    cost, spacing = noisy_costs(shape), (1.0,) * len(shape)
    expected = solve(cost, 0.6, spacing=spacing)
    resumed = solve(cost, 0.7, spacing=spacing, start=expected)
    for n_threads in (2, 3, 5):
        assert_same(solve(cost, 0.6, spacing=spacing, n_threads=n_threads), expected)
        assert_same(solve(cost, 0.7, spacing=spacing, start=expected, n_threads=n_threads), resumed)


def test_a_large_image_is_swept_in_rounds_with_the_same_bits(noisy_costs):
    cost = np.tile(noisy_costs((110, 1000), noise=0.2), (80, 1))
    one, three = (solve(cost, 0.2, spacing=(1.0, 1.0), n_threads=n) for n in (1, 3))
    assert_same(one, three)


@pytest.mark.parametrize("n_threads", [1, 3])
def test_wide_planes_swept_in_strips_give_the_same_bits_as_narrow_ones(noisy_costs, n_threads):
    cost = noisy_costs((81, 90, 46))
    wide, valid = (np.pad(x, [(0, 0), (0, 0), (0, 734)]) for x in (cost, np.ones(cost.shape, bool)))
    narrow = strips = None
    for weight in (0.6, 0.7):
        narrow = solve(cost, weight, spacing=(1.0,) * 3, start=narrow)
        strips = solve(
            wide, weight, spacing=(1.0,) * 3, valid=valid, start=strips, n_threads=n_threads
        )
        assert np.array_equal(strips.field[..., :46], narrow.field)
        assert np.array_equal(strips.cost[..., :46], cost)


@pytest.mark.parametrize("shape", [(70, 333), (9, 20, 30), (30, 210, 250)])
def test_masks_alone_are_those_of_whole_solutions(noisy_costs, shape):
    large = noisy_costs(shape)
    costs, valids = [large[:5].copy(), large, large], [None, large > -1, None]
    options = {"spacing": (1.0,) * len(shape), "offset": 0.1, "min_iter": 25, "n_threads": 2}
    masks = solve_masks(costs, 0.6, valids=valids, **options)
    for mask, cost, valid in zip(masks, costs, valids, strict=True):
        np.testing.assert_array_equal(mask, solve(cost, 0.6, valid=valid, **options).mask)


def test_calls_from_many_threads_agree(noisy_costs):
    cost = noisy_costs((200, 200))
    with ThreadPoolExecutor(8) as pool:
        first, *others = pool.map(lambda _: cf.segment_costs(cost, 0.6), range(8))
    for other in others:
        assert_same(other, first)


@pytest.mark.parametrize("shape", [(120, 150), (20, 24, 33)])
def test_transposes_and_flips_agree(noisy_costs, shape):
    cost = noisy_costs(shape, noise=0.4)
    mask = cf.segment_costs(cost, 0.3).mask
    assert np.mean(mask == cf.segment_costs(cost.T, 0.3).mask.T) > 0.999
    assert np.mean(np.flip(cf.segment_costs(np.flip(cost), 0.3).mask) == mask) > 0.99


@pytest.mark.parametrize("dtype", ["i1", "i8", "f2", ">f4", "f8", np.longdouble])
def test_dtype_strides_and_read_only_input_change_nothing(noisy_costs, dtype):
    cost = np.round(8 * noisy_costs((30, 41)))
    strided = np.repeat(cost, 2, axis=1).astype(dtype, order="F")[:, ::2]
    strided.flags.writeable = False
    assert_same(cf.segment_costs(strided, 4), cf.segment_costs(cost, 4))


@pytest.mark.parametrize("factor", [2.0**-100, 2.0**100])
def test_only_the_ratio_of_cost_to_weight_matters(noisy_costs, factor):
    cost = noisy_costs((30, 41))
    scaled, plain = cf.segment_costs(factor * cost, factor / 2), cf.segment_costs(cost, 0.5)
    np.testing.assert_array_equal(scaled.field, plain.field)
    assert scaled.energy == factor * plain.energy


@pytest.mark.parametrize("weight", [0, 1e-300, 1e-20, np.zeros((30, 41))])
def test_no_weight_is_a_threshold(noisy_costs, weight):
    cost = noisy_costs((30, 41))
    cost[0, :2] = 3e38, -3e38
    result = cf.segment_costs(cost, weight, start=np.ones(cost.shape))
    np.testing.assert_array_equal(result.mask, cost < 0)


def test_a_disc_survives_while_its_costs_outweigh_its_boundary():
    disc = radii((64, 64)) < 10  # it gains 100π and pays 20π times the weight
    cost = np.where(disc, -1.0, 1.0)
    assert cf.metrics.dice(disc, cf.segment_costs(cost, 3).mask) > 0.97
    assert not cf.segment_costs(cost, 5.5).mask.any()


def test_spacing_keeps_a_ball_in_thick_slices():
    spacing = np.array([5, 1, 1])
    ball = radii((9, 41, 41), spacing) < 12
    result = cf.segment_costs(np.where(ball, -1.0, 1.0), 2, spacing=spacing)
    assert cf.metrics.dice(ball, result.mask) > 0.97
    assert not cf.segment_costs(np.where(ball, -1.0, 1.0), 2.5).mask.any()


def test_seeds_and_weights_alone_find_an_edge():
    radius = radii((48, 48))
    seeds = np.select([radius < 4, radius > 22], [2, 1])
    weight = 1.05 - np.exp(-((radius - 14) ** 2) / 4)
    result = cf.segment_costs(np.zeros(seeds.shape), weight, seeds=seeds)
    assert cf.metrics.dice(radius < 14, result.mask) > 0.95


def test_weak_costs_converge_within_the_default_limit():
    cost = np.random.default_rng(0).normal(size=(40, 40))
    result = cf.segment_costs(cost - cost.mean() - 0.003, 10)
    assert result.converged
    assert result.mask.all()


def test_seeds_beat_any_cost():
    seeds = np.array([[1, 2], [7, 0]])
    result = cf.segment_costs([[-3e38, 3e38], [3e38, -3e38]], 1, seeds=seeds)
    assert result.mask.tolist() == [[False, True], [True, True]]


def test_a_masked_margin_is_the_same_as_a_smaller_image(noisy_costs):
    cost = noisy_costs((30, 41))
    weight = np.random.default_rng(0).uniform(0.3, 0.8, cost.shape)
    margin = (3, 16), (16, 5)
    framed = cf.segment_costs(
        np.ma.masked_invalid(np.pad(cost, margin, constant_values=np.nan)),
        np.pad(weight, margin, constant_values=np.inf),
        seeds=np.pad(np.zeros(cost.shape, int), margin, constant_values=2),
    )
    np.testing.assert_allclose(
        framed.field, np.pad(cf.segment_costs(cost, weight).field, margin), atol=1e-5
    )


def test_an_image_that_is_all_masked_is_empty():
    result = cf.segment_costs(np.ma.masked_all((4, 5)), np.ones((4, 5)))
    assert (result.mask.any(), result.energy, result.converged) == (False, 0, True)


def test_a_warm_start_saves_iterations(noisy_costs):
    cost = noisy_costs((100, 100), noise=1.5)
    first = pickle.loads(pickle.dumps(cf.segment_costs(cost, 1.5, tol=0.01)))
    field = first.field.copy()
    assert cf.segment_costs(cost, 1.5, start=first).n_iter == 0
    cold, warm = (cf.segment_costs(cost + 0.02, 1.55, start=start) for start in (None, first))
    assert warm.n_iter < cold.n_iter / 2
    assert abs(warm.energy - cold.energy) <= max(warm.gap, cold.gap)
    np.testing.assert_array_equal(first.field, field)


def test_contours_do_not_depend_on_what_the_caller_does_with_its_costs():
    cost = (radii((40, 40)) - 12.3).astype(np.float32)
    expected = cf.segment_costs(cost, 0.5).contours
    result = cf.segment_costs(cost, 0.5)
    cost[:] = ndimage.shift(cost, 3)
    np.testing.assert_array_equal(result.contours, expected)


def test_running_out_of_iterations_warns_with_the_gap(noisy_costs):
    with pytest.warns(ConvergenceWarning) as caught:
        result = cf.segment_costs(noisy_costs((50, 50)), 1, tol=0, max_iter=23)
    assert (result.converged, result.n_iter) == (False, 23)
    assert f"{result.gap:.3g}" in str(caught[0].message)
    assert caught[0].filename == __file__


def test_tiles_can_be_made_to_run_on_after_converging(noisy_costs):
    cost, seen = noisy_costs((50, 50)), []
    result = solve(cost, 0.5, spacing=(1.0, 1.0), min_iter=90, callback=seen.append)
    assert result.converged
    assert result.n_iter >= 90 > solve(cost, 0.5, spacing=(1.0, 1.0)).n_iter
    assert max(seen) == 1


def test_callback_sees_progress_and_can_cancel_or_raise(noisy_costs):
    cost, seen = noisy_costs((50, 50), noise=2), []
    whole = cf.segment_costs(cost, 2, callback=seen.append)
    assert_same(whole, cf.segment_costs(cost, 2))
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)
    stopped = cf.segment_costs(cost, 2, callback=lambda done: done > 0.3)
    assert not stopped.converged
    assert 0 < stopped.n_iter < whole.n_iter
    with pytest.raises(ZeroDivisionError):
        cf.segment_costs(cost, 2, callback=lambda done: 1 / done)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": np.ones(5)}, "cost must be 2-D or 3-D"),
        ({"cost": np.ones((0, 3))}, "cost is empty"),
        ({"cost": [[0, np.nan]]}, r"cost holds NaN.*\(0, 1\)"),
        ({"cost": np.ones((3, 3), complex)}, "real numbers"),
        ({"boundary_weight": -1}, "boundary_weight must be a finite number from 0"),
        ({"boundary_weight": np.nan}, "boundary_weight must be a finite number"),
        ({"boundary_weight": np.inf}, "boundary_weight must be a finite number"),
        ({"boundary_weight": -np.ones((3, 3))}, "must not be negative"),
        ({"boundary_weight": np.full((3, 3), np.nan)}, "boundary_weight holds NaN"),
        ({"boundary_weight": np.ones(3)}, r"boundary_weight has shape \(3,\)"),
        ({"seeds": np.ones((2, 3), int)}, "seeds has shape"),
        ({"start": np.ones((2, 3))}, "start has shape"),
        ({"spacing": (1, 1, 1)}, "spacing"),
        ({"tol": -1}, "tol"),
        ({"max_iter": 2.5}, "max_iter"),
        ({"n_threads": 0}, "n_threads"),
        ({"callback": 3}, "callback"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cf.segment_costs(**{"cost": np.ones((3, 3)), "boundary_weight": 1} | options)
