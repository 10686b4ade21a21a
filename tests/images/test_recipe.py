import numpy as np
import pytest
from scipy import ndimage
from scipy.special import expit

from contourfit.images import filters
from contourfit.images.recipe import Recipe
from contourfit.likelihoods.network import train_network


def forward(network, samples):
    first = np.maximum(samples @ network[20:] + network[3], 0)
    return np.maximum(first @ network[4:20] + network[2], 0) @ network[1] + network[0, 0]


@pytest.mark.parametrize("shape", [(1, 1), (7, 2), (33, 50), (3, 1100), (9, 10, 21)])
def test_a_program_matches_scipy_and_numpy(shape):
    rng = np.random.default_rng(0)
    image = rng.normal(size=shape).astype(np.float32)
    recipe = Recipe((0,) * len(shape))
    plane = recipe.component(0)
    inputs = [recipe.steepness(plane), recipe.probability(plane), recipe.halve(plane, 3)]
    program = recipe.compile(recipe.network(inputs))
    arguments = (
        image.reshape(1, *(1, *shape)[-3:]),
        [1],
        np.array([[6.0]]),
        3,
        (0, 0, 0),
        (1, *shape)[-3:],
    )

    mixed = 2 * (image - 1) / np.sqrt(1 + np.abs(2 * (image - 1)))
    sobel = ndimage.generic_gradient_magnitude(mixed, ndimage.sobel, mode="nearest")
    coarse = filters.halve(filters.halve(filters.halve(mixed)))
    expected = np.column_stack([
        sobel.ravel() / 2 / 4 ** (len(shape) - 1),
        0.01 + 0.98 * expit(mixed).ravel(),
        ndimage.map_coordinates(coarse, np.indices(shape) / 8, order=1, mode="nearest").ravel(),
    ])  # fmt: skip
    np.testing.assert_allclose(
        program.run(*arguments, [], np.arange(image.size), 1), expected, atol=1e-4
    )

    networks = rng.normal(0, 0.2, (2, 23, 16)).astype(np.float32)
    mean = np.mean([forward(network, expected) for network in networks], axis=0)
    np.testing.assert_allclose(
        program.run(*arguments, [networks], None, 2).ravel(), mean, atol=1e-4
    )
    with pytest.raises(ValueError, match="do not match"):
        program.run(*arguments, [networks[:, 1:].copy()], None, 1)


def test_training_recovers_known_log_odds():
    rng = np.random.default_rng(0)
    samples = rng.uniform(-1, 1, (40_000, 3)).astype(np.float32)
    log_odds = 4 * samples[:, 0] * samples[:, 1] + 1
    targets = rng.random(len(samples)) < expit(log_odds)
    shifted = 100 * samples + 500
    network = train_network(
        shifted, targets, np.ones(len(samples), np.float32), n_steps=4000, rng=rng
    )
    assert np.abs(forward(network, shifted) - log_odds).mean() < 0.2
