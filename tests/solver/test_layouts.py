"""Large narrow and thin arrays, which the core lays out with less padding."""

import tracemalloc

import numpy as np
import pytest

from contourfit.solver import solve

PACKED = [(70_000, 1), (9000, 8), (2000, 37), (150, 150, 3), (31, 70, 33), (20, 1700, 21)]
THIN = [(1, 300, 256), (3, 150, 160), (200, 2, 190)]


def rises(field):
    return [np.diff(field, axis=k, append=field.take([-1], k)) for k in range(field.ndim)]


def energy_of(field, cost, weight, spacing):
    field = field.astype(float)
    slopes = [rise / step for rise, step in zip(rises(field), spacing, strict=True)]
    return np.prod(spacing) * np.sum(field * cost + weight * np.linalg.norm(slopes, axis=0))


def iterate(cost, n_iter):
    """The iteration of docs/solver.md, at weight 1."""
    u, p = (cost < 0).astype(float), np.zeros((cost.ndim, *cost.shape))
    for _ in range(n_iter):
        divergence = sum(np.diff(p[k], axis=k, prepend=0) for k in range(cost.ndim))
        old, u = u, np.clip(u - 1.9 / (4 * cost.ndim) * (cost - divergence), 0, 1)
        p += rises(u + 0.55 * (u - old))
        p /= np.maximum(np.linalg.norm(p, axis=0), 1)
    return u


@pytest.mark.parametrize("shape", PACKED + THIN)
def test_the_energy_is_that_of_the_field_on_any_number_of_threads(noisy_costs, shape):
    cost, spacing = noisy_costs(shape, noise=0.3), (1.5, 0.8, 1.1)[: len(shape)]
    one, three = (solve(cost, 0.4, spacing=spacing, n_threads=n) for n in (1, 3))
    assert one.converged
    assert one.energy == pytest.approx(energy_of(one.field, cost, 0.4, spacing), rel=1e-5)
    np.testing.assert_array_equal(one.field, three.field)
    np.testing.assert_array_equal(one.cost, cost)


@pytest.mark.parametrize("shape", PACKED + THIN)
def test_iterations_follow_the_formula(shape):
    cost = np.random.default_rng(0).standard_normal(shape, np.float32)  # so that no run rests
    found = solve(cost, 10.0, spacing=(1.0,) * len(shape), tol=0, max_iter=5)
    np.testing.assert_allclose(found.field, iterate(cost / 10, 5), atol=1e-5)


# Padding a width of 16 n + 1 leaves runs of one pixel, which rest even in noise.
@pytest.mark.parametrize("shape", [shape for shape in PACKED + THIN if shape[-1] % 16 != 1])
def test_a_resumed_solve_gives_the_same_bits_as_inside_a_padded_array(shape):
    cost = np.random.default_rng(0).standard_normal(shape, np.float32)
    margins = [(0, max(12 - n, 0)) for n in shape[:-1]] + [(0, -shape[-1] % 16)]
    padded, valid = (np.pad(array, margins) for array in (cost, np.ones(shape, bool)))
    options = {"spacing": (1.0,) * len(shape), "tol": 0, "max_iter": 5}
    found = expected = None
    for weight in (10.0, 12.0):
        found = solve(cost, weight, start=found, **options)
        expected = solve(padded, weight, valid=valid, start=expected, **options)
        np.testing.assert_array_equal(found.field.ravel(), expected.field[valid])


@pytest.mark.parametrize("shape", [(9000, 8), (150, 150, 3), (60, 60, 37), (3, 150, 160)])
def test_memory_stays_near_that_of_an_unpadded_array(shape):
    cost = np.ones(shape, np.float32)
    tracemalloc.start()
    solve(cost, 1.0, spacing=(1.0,) * len(shape))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 16 < peak / cost.size - 5 < (20 if len(shape) == 2 else 24)
