"""Training the small network that classifies pixels; csrc/network.h gives its layout."""

import numpy as np

from contourfit._core import network as core
from contourfit._typing import Floats, Mask

_BIAS_ROWS, _FIRST_BIASES = [0, 2, 3], 3  # rows of `cf_fixed_rows`
_MOMENT_SAMPLES = 8192  # enough to standardise the inputs by
_LEAST_SPREAD = 1e-5
_RATE = 0.01
_WARM_UP = 0.05  # the share of the steps over which the rate rises


def train_network(
    samples: Floats,
    targets: Mask,
    weights: Floats,
    *,
    n_steps: int,
    rng: np.random.Generator,
    decay: float = 0.1,
) -> Floats:
    """Fit a network to the log odds of `targets`, given one row of inputs per sample.

    Raising `decay` pulls the weights towards zero, for a smoother function.
    """
    n_samples, n_inputs = samples.shape
    order = np.resize(rng.permutation(n_samples), max(n_samples, core.BATCH))
    standard = np.zeros((len(order), n_inputs + -n_inputs % core.INPUT_MULTIPLE), np.float32)
    standard[:, :n_inputs] = samples[order]
    head = standard[:_MOMENT_SAMPLES]
    # Summed in float32, a constant would seem to vary.
    means, spreads = np.array([head.mean(0, float), head.std(0, float)], np.float32)
    # An input that never varies says nothing, and must not be magnified when it does.
    scales = np.where(
        spreads > _LEAST_SPREAD, 1 / np.maximum(spreads, _LEAST_SPREAD), np.float32(0)
    )
    standard -= means
    standard *= scales

    network = rng.standard_normal((core.FIXED_ROWS + len(means), core.UNITS), np.float32)
    network[: core.FIXED_ROWS] /= core.UNITS**0.5
    network[core.FIXED_ROWS :] /= n_inputs**0.5
    network[_BIAS_ROWS] = 0
    progress = np.arange(n_steps, dtype=np.float32) / n_steps
    core.train(
        network,
        standard,
        targets[order].astype(np.float32),
        weights[order] / weights.mean(),
        rng.integers(len(order) - core.BATCH, size=n_steps, endpoint=True, dtype=np.intp),
        (_RATE * np.minimum(progress / _WARM_UP, 1 - progress)).astype(np.float32),
        decay,
    )
    input_weights(network)[:] *= scales[:, None]
    network[_FIRST_BIASES] -= (means[:, None] * input_weights(network)).sum(axis=0)
    return network[: core.FIXED_ROWS + n_inputs].copy()


def input_weights(network: Floats) -> Floats:
    """A view of the first layer's weights, a row for each input."""
    return network[core.FIXED_ROWS :]
