import subprocess
import sys
import weakref

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import contourfit as cf
from contourfit.tiling.steps import Steps


def test_nothing_runs_until_asked_and_then_each_tile_once(gaussian, slide, monkeypatch):
    reads, tiles, segment = [], [], Steps.segment
    monkeypatch.setattr(Steps, "segment", lambda *args: tiles.append(args[-1]) or segment(*args))
    image = da.from_array(slide, 200).map_blocks(lambda x: reads.append(1) or x, meta=slide[:0, :0])
    labels = gaussian.predict_labels(image)
    assert not reads
    labels.compute()
    assert len(tiles) == len(set(tiles)) > 4
    assert len(reads) == 2 * image.npartitions
    tiles.clear()
    gaussian.predict(image)[:10, :10].compute()
    assert tiles == [(0, 0)]


@pytest.mark.parametrize("method", ["predict", "predict_labels"])
def test_chunks_are_let_go(gaussian, slide, method):
    alive, counts = weakref.WeakValueDictionary(), []

    def read(block):
        block = alive[len(counts)] = block.copy()
        counts.append(len(alive))
        return block

    image = da.from_array(np.tile(slide[-200:, :200], (40, 1)), 100).rechunk(200)
    result = getattr(gaussian, method)(image.map_blocks(read, meta=slide[:0, :0]))
    result.sum().compute(scheduler="threads", num_workers=2)
    assert max(counts) < image.npartitions / 2


def test_stacks_and_lists(gaussian, training, slide):
    small = training[0]
    stack = gaussian.predict_labels(da.from_array(small, (2, 50, 128)))
    assert stack.chunks[0] == (2, 1)
    assert_array_equal(stack, gaussian.predict_labels(small))
    large = np.stack([slide, slide[::-1]])
    expected = gaussian.predict(large)
    assert_array_equal(gaussian.predict(da.from_array(large, 200)), expected)
    mixed = gaussian.predict(x for x in (da.from_array(slide), small[0], da.from_array(small[1])))
    (first, *others), *_ = dask.compute(mixed)
    assert_array_equal(first, expected[0])
    assert_array_equal(others, gaussian.predict(small[:2]))


@pytest.mark.parametrize("axis", [1, -1])
def test_a_stack_of_small_images_with_channels(training, axis):
    images = np.stack([training[0], training[0] // 2], axis)
    model = cf.ProbabilisticContour(likelihood="gaussian").fit(images, training[1])
    assert_array_equal(model.predict(da.from_array(images, (2, 1, 64, 1))), model.predict(images))


def test_a_later_fit_does_not_change_a_lazy_result(gaussian, training, slide):
    model = clone(gaussian).fit(*training)
    lazy = model.predict(da.from_array(slide))
    model.fit(training[0], training[1] == 0)
    assert_array_equal(lazy, gaussian.predict(slide))


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_errors_speak_of_the_whole_image(gaussian, slide, wrap):
    image = slide.astype(float)
    image[600, 529] = np.nan
    with pytest.raises(ValueError, match=r"image 1 holds NaN.* at \(600, 529\)"):
        dask.compute(gaussian.predict([wrap(slide), wrap(image)]))
    with pytest.raises(ValueError, match="another intensity scale"):
        dask.compute(gaussian.predict(wrap(slide / 255)))
    with pytest.raises(ValueError, match="this model's images are 2-D"):
        gaussian.predict([wrap(np.stack([slide, slide]))])
    with pytest.raises(TypeError, match="real numbers"):
        gaussian.predict([wrap(slide.astype(complex))])


def test_unknown_chunk_sizes(gaussian, slide):
    image = da.from_array(slide)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        gaussian.predict(image[image[:, 0] > 0])


def test_running_out_of_iterations(gaussian, training, slide):
    model = clone(gaussian).fit(*training).set_params(max_iter=2)
    with pytest.warns(ConvergenceWarning):
        model.predict(slide)


def test_a_memory_map_needs_no_dask(gaussian, slide, tmp_path):
    cf.save(gaussian, tmp_path / "model")
    np.save(tmp_path / "image.npy", np.tile(slide, (5, 4)))
    script = """
import sys
sys.modules["dask"] = None
import numpy as np, contourfit as cf, contourfit.tiling
cf.tiling.MOST_PIXELS_AT_ONCE[2] = 0
model, image = cf.load("model"), np.load("image.npy", mmap_mode="r")
assert np.mean(model.predict(image) != model.segment(image).mask) < 1e-4
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_corner_past_two_to_the_31_pixels(gaussian, slide, monkeypatch):
    monkeypatch.setattr("contourfit.tiling.grid.WINDOW_PIXELS", {2: 2300**2})
    chunk, corner = 2048, slide[350:, 300:]
    last = np.full((chunk, chunk), 40, np.uint8)
    last[-corner.shape[0] :, -corner.shape[1] :] = corner
    blank = da.from_array(np.full_like(last, 40), chunks=-1)
    rows = [[blank] * 23] * 22 + [[blank] * 22 + [da.from_array(last, chunks=-1)]]
    image = da.block(rows)
    assert image.size > 2**31
    found = gaussian.predict(image)[-corner.shape[0] :, -corner.shape[1] :].compute()
    expected = gaussian.segment(last[-400:, -400:]).mask[-corner.shape[0] :, -corner.shape[1] :]
    assert expected.any()
    assert cf.metrics.dice(expected, found) > 0.99


def test_a_lazy_image_of_unknown_shape_is_scored(gaussian, training):
    images, masks = training
    lazy = da.from_array(images[0])[da.ones(len(images[0]), dtype=bool)]
    assert np.isnan(lazy.shape[0])
    assert gaussian.score([lazy], masks[:1]) == gaussian.score(images[:1], masks[:1])


def test_a_stack_may_have_empty_chunks(gaussian, training):
    stack = np.array([training[0][0][k : k + 40, :50] for k in range(5)])
    lazy = da.from_array(stack, ((0, 3, 0, 2), 40, 50))
    assert_array_equal(gaussian.predict(lazy).compute(), gaussian.predict(stack))
