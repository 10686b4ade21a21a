from itertools import product

import numpy as np
import pytest
from scipy import ndimage

from contourfit.objects.watershed import Watershed


def climbed_peaks(height, spacing):
    """Each pixel's peak as a flat index, by following steepest steps in NumPy."""
    padded, own = np.pad(height, 1), np.arange(height.size).reshape(height.shape)
    indices, steepest, parents = np.pad(own, 1), np.zeros_like(height), own
    for step in filter(any, product((-1, 0, 1), repeat=height.ndim)):
        there = tuple(slice(1 + k, 1 + k + n) for k, n in zip(step, height.shape, strict=True))
        slope = (padded[there] - height) * (
            1 / np.float32(np.linalg.norm(np.multiply(step, spacing)))
        )
        parents, steepest = (
            np.where(slope > steepest, indices[there], parents),
            np.maximum(slope, steepest),
        )
    while not np.array_equal(parents, parents := parents.take(parents)):
        pass
    return parents


def landscape(shape, blur):
    noise = np.random.default_rng(len(shape)).normal(size=shape)
    height = ndimage.gaussian_filter(noise, blur, mode="wrap").astype(np.float32)
    return height - np.quantile(height, 0.3)


@pytest.mark.parametrize(
    ("shape", "blur"),
    [((1, 9), 0), ((13, 2), 0), ((400, 330), 1), ((700, 150), 30), ((70, 40, 50), 3)],
)
def test_basins_peaks_and_saddles_agree_with_numpy(shape, blur):
    height, spacing = landscape(shape, blur), (1.0, 1.5, 0.8)[: len(shape)]
    mask = height > 0
    found = Watershed.of(height, mask, spacing, 3)
    tops = climbed_peaks(height * mask, spacing)[mask]
    _, firsts, groups = np.unique(tops, return_index=True, return_inverse=True)
    assert not found.basins[~mask].any()
    np.testing.assert_array_equal(found.basins[mask], firsts.argsort().argsort()[groups] + 1)
    np.testing.assert_array_equal(found.peaks[found.basins[mask]], height.take(tops))

    basins, heights, saddles = np.pad(found.basins, 1), np.pad(height, 1), {}
    for step in product((-1, 0, 1), repeat=len(shape)):
        others, beside = (np.roll(x, step, range(len(shape))) for x in (basins, heights))
        meet = (basins > 0) & (others > basins)
        levels = np.minimum(heights, beside)[meet]
        for *pair, level in zip(basins[meet], others[meet], levels, strict=True):
            saddles[*pair] = max(saddles.get(tuple(pair), 0), level)
    assert dict(zip(map(tuple, found.pairs[::-1]), found.saddles[::-1], strict=True)) == saddles


@pytest.mark.parametrize("shape", [(900, 301), (130, 40, 41), (2, 300, 300), (3, 70_000)])
@pytest.mark.parametrize("levels", [1, 4, 1000])
def test_threads_leave_no_trace_even_on_plateaus(shape, levels):
    height = landscape(shape, 6)
    mask, height = height > 0, np.ceil(height / height.max() * levels)
    one, *others = (Watershed.of(height, mask, (1.0,) * len(shape), n) for n in (1, 2, 5))
    for other in others:
        np.testing.assert_equal(vars(other), vars(one))
