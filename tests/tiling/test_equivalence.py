"""Tiles against the same image solved at once, which `segment` always does."""

import copy

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import contourfit as cf
from contourfit.solver import Penalty


def assert_same_mask(tiled, whole):
    assert tiled.dtype == bool
    assert whole.any()
    assert np.mean(np.asarray(tiled) != whole) < 1e-4


def assert_same_objects(tiled, whole):
    labels = np.asarray(tiled)
    assert labels.dtype == tiled.dtype == np.int32
    assert np.array_equal(np.unique(labels), np.arange(whole.max() + 1))
    assert cf.metrics.match_objects(whole, labels, threshold=0.9).accuracy >= 0.999


@pytest.mark.parametrize("chunks", [64, (601, 100), (37, 530), ((1, 500, 100), (529, 1)), None])
def test_any_chunks_give_the_whole_result(texture, slide, chunks):
    whole = texture.segment(slide)
    image = slide if chunks is None else da.from_array(slide, chunks)
    mask, labels = texture.predict(image), texture.predict_labels(image)
    assert type(mask) is type(labels) is type(image)
    assert chunks is None or mask.chunks == labels.chunks == image.chunks
    assert_same_mask(mask, whole.mask)
    assert_same_objects(labels, whole.labels)


def test_volumes_with_thick_slices():
    options = {"radius": 6, "noise": 15}
    images, masks = cf.datasets.frayed_nuclei(2, shape=(48, 48, 48), **options)
    model = cf.ProbabilisticContour(likelihood="texture", spacing=(2, 1, 1))
    model.fit(list(images[:, ::2]), list(masks[:, ::2]))
    block = cf.datasets.frayed_nuclei(shape=(60, 70, 75), random_state=1, **options)[0][0, ::2]
    volume = np.pad(block, [(0, 60), (0, 70), (0, 75)], "reflect")
    whole = model.segment(volume)
    assert_same_mask(model.predict(volume), whole.mask)
    assert_same_objects(model.predict_labels(da.from_array(volume, (16, 70, 32))), whole.labels)


def test_a_diagonal_line_through_the_corners_of_tiles_is_one_object():
    lines = np.eye(600, dtype=np.uint8)
    model = cf.ProbabilisticContour(
        likelihood="gaussian", prior=cf.priors.Calibrated(boundary_weight=0)
    ).fit([lines[:64, :64]], [lines[:64, :64]])
    assert np.array_equal(model.predict_labels(da.from_array(lines, 200)).compute(), lines)


@pytest.mark.parametrize("lazy", [False, True])
def test_masked_colour_in_other_units(training, slide, lazy):
    def coloured(grey):
        return np.stack([grey, 255 - grey], axis=-3)

    model = cf.ProbabilisticContour(likelihood="texture").fit(coloured(training[0]), training[1])
    image = coloured(slide) / 255
    image[1, 150:, 330:] = np.nan
    image = np.ma.masked_invalid(image)
    tiled = model.predict(da.from_array(image, (1, 90, 90)) if lazy else image)
    assert_same_mask(tiled, model.segment(image).mask)


def test_probabilities(gaussian, slide, monkeypatch):
    tiled = gaussian.predict_proba(da.from_array(slide, 100))
    monkeypatch.setitem(cf.tiling.MOST_PIXELS_AT_ONCE, 2, slide.size)
    assert np.mean(abs(tiled.compute() - gaussian.predict_proba(slide)) > 1e-4) < 1e-3


def test_the_papers_prior(training, slide):
    model = cf.ProbabilisticContour(likelihood="gaussian", prior="laplace").fit(*training)
    image = slide + np.random.default_rng(0).uniform(-0.5, 0.5, slide.shape)
    assert_same_mask(model.predict(da.from_array(image, 100)), model.segment(image).mask)


def test_a_strict_area_prior_holds_for_the_image_and_not_for_each_tile(
    training, slide, monkeypatch
):
    monkeypatch.setattr(cf.priors.pacing, "_FEWEST_SAMPLED", slide.size)
    model = cf.ProbabilisticContour(likelihood="gaussian", prior="laplace").fit(*training)
    model.prior_.area_ = Penalty(0.05, 1e-9)
    mask = model.predict(slide + np.random.default_rng(0).uniform(-0.5, 0.5, slide.shape))
    assert mask.mean() == pytest.approx(0.05, rel=0.1)
    assert mask[:300, :300].mean() < 0.01


class Blurred:
    """A user's likelihood that reaches further than the usual margin."""

    def fit(self, images, masks):
        return self

    def cost(self, image):
        return (60 - ndimage.shift(ndimage.uniform_filter(image, 3), (110, 0), order=0)) / 10

    def margin(self):
        return 140


class Weighted:
    def fit(self, images, masks, costs):
        return self

    def terms(self, image, cost):
        return cost, 1 + image / 255


def test_own_likelihood_and_prior(gaussian, slide):
    model = copy.copy(gaussian)
    model.likelihood_, model.prior_ = Blurred(), Weighted()
    assert_same_mask(model.predict(slide), model.segment(slide).mask)


def test_a_line_that_turns_far_beyond_a_tile_is_one_object():
    hairpin = np.zeros((600, 600), np.uint8)
    hairpin[20:580, [100, 140]] = hairpin[20, 100:140] = 1
    model = cf.ProbabilisticContour(
        likelihood="gaussian", prior=cf.priors.Calibrated(boundary_weight=0)
    ).fit([hairpin[:64, 80:160]], [hairpin[:64, 80:160]])
    for lines in (hairpin, hairpin[::-1], hairpin.T):
        assert np.array_equal(model.predict_labels(da.from_array(lines, 200)).compute(), lines)
