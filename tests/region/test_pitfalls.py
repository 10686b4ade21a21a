"""Inputs that defeat other tools, each with default settings."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage.draw import line, polygon
from sklearn.exceptions import ConvergenceWarning

import contourfit as cf
from contourfit.metrics import dice

SIZE = 96
ROWS, COLUMNS = np.indices((SIZE, SIZE))


def disc(centre=(48, 48), radius=24):
    return np.hypot(ROWS - centre[0], COLUMNS - centre[1]) <= radius


def discs(count, seed, radius=24):
    centres = np.random.default_rng(seed).uniform(radius + 2, SIZE - radius - 2, (count, 2))
    return np.array([disc(centre, radius) for centre in centres])


def noisy(signal, noise=0.2, seed=0):
    return 0.2 + 0.5 * (signal + noise * np.random.default_rng(seed).normal(size=signal.shape))


def fit(images, masks, **options):
    return cf.ProbabilisticContour(**options).fit(images, masks)


def assert_learns(render, least, masks=None, **options):
    masks = discs(6, 1) if masks is None else masks
    images = render(masks)
    found = fit(images[:3], masks[:3], **options).predict(images[3:])
    assert min(map(dice, masks[3:], found, strict=True)) >= least


@pytest.fixture(scope="module")
def model():
    return fit(noisy(discs(3, 0)), discs(3, 0))


@pytest.mark.parametrize("polarity", [1, -1])
def test_the_trained_class_is_always_the_foreground(polarity):
    assert_learns(lambda masks: noisy(polarity * masks, 0.5), 0.96, discs(15, 2))


def test_two_small_discs_in_noise():
    assert_learns(lambda masks: noisy(masks, 0.5), 0.85, discs(6, 3, 5) | discs(6, 4, 5))


def test_eight_threads_get_the_same_result(model):
    image = noisy(disc(), seed=5)
    with ThreadPoolExecutor(8) as pool:
        fields = list(pool.map(lambda _: model.segment(image).field, range(16)))
    assert all(np.array_equal(field, fields[0]) for field in fields)


@pytest.mark.parametrize("scale", [255, 65535])
def test_units_do_not_matter_when_fitting(model, scale):
    images = noisy(discs(3, 5), seed=5)
    scaled = fit(scale * noisy(discs(3, 0)), discs(3, 0))
    assert np.mean(scaled.predict(scale * images) != model.predict(images)) < 5e-4


@pytest.mark.parametrize("scale", [1 / 255, 1 / 13, 13, 255])
def test_an_image_in_other_units_gets_the_right_mask(model, scale):
    assert dice(disc(), model.predict(scale * noisy(disc(), seed=6))) > 0.98
    assert not model.predict(scale * noisy(np.zeros((SIZE, SIZE)), seed=6)).any()


def test_a_model_that_cannot_adapt_refuses_other_units():
    model = fit(noisy(discs(3, 0)), discs(3, 0), likelihood="gaussian")
    for scale in (1 / 255, 255):
        with pytest.raises(ValueError, match="image 1 is on another intensity scale"):
            model.predict([noisy(disc()), scale * noisy(disc())])
    blanks = [np.zeros((SIZE, SIZE), np.uint8), noisy(np.zeros((SIZE, SIZE))) / 1000]
    assert not any(mask.any() for mask in model.predict(blanks))
    model.predict([13 * noisy(disc()), noisy(disc()) / 13])


def test_too_few_iterations_are_reported():
    model = fit(noisy(discs(3, 0), 2), discs(3, 0), likelihood="gaussian", max_iter=1)
    with pytest.warns(ConvergenceWarning, match="gap"):
        assert not model.segment(noisy(disc(), 2)).converged


@pytest.mark.parametrize("where", [(5, 5), (48, 48), (48, 73), (0, 0), (11, 80)])
@pytest.mark.parametrize("height", [50, -50, 5])
def test_a_hot_pixel_changes_nothing(model, where, height):
    image = noisy(disc(), seed=7)
    clean = model.predict(image)
    image[where] += 0.5 * height
    result = model.segment(image)
    assert np.count_nonzero(result.mask != clean) <= 1
    assert result.labels.max() == 1


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_missing_value_is_refused_until_masked(model, value):
    image = noisy(disc())
    image[3, 4] = value
    with pytest.raises(ValueError, match=r"image 1 .*\(3, 4\).*masked_invalid"):
        model.predict([noisy(disc()), image])
    assert dice(disc(), model.predict(np.ma.masked_invalid(image))) > 0.98


def test_empty_frames_stay_empty(model):
    frames = [noisy(np.zeros((200, 200)), noise, seed=8) for noise in (0, 0.01, 0.2, 0.3)]
    frames += [np.zeros((SIZE, SIZE)), np.full((SIZE, SIZE), 0.7)]
    assert not any(mask.any() for mask in model.predict(frames))


def test_far_more_noise_than_in_training_is_not_taken_for_texture():
    """The objects are rough and the background is smooth, as in a long exposure."""
    masks = discs(4, 1, 18)
    images = noisy(masks, 0.01 + 0.1 * masks)
    model = fit(images[:3], masks[:3])
    assert dice(masks[3], model.predict(noisy(masks[3], 0.2, seed=1))) > 0.97
    assert model.predict(noisy(np.zeros((SIZE, SIZE)), 0.1, seed=2)).mean() < 0.01


def stained(masks, colour, seed=0):
    return noisy(1 - masks[..., None] * np.array(colour), 0.05, seed)


def test_one_image_teaches_more_than_its_own_stain():
    masks = discs(2, 1, 14) | discs(2, 2, 14)
    model = fit(stained(masks[:1], [0.6, 0.7, 0.3]), masks[:1])
    assert dice(masks[1], model.predict(stained(masks[1], [0.3, 0.8, 0.6], 1))) > 0.97


def test_a_hue_that_tells_objects_from_others_is_still_learned():
    own, other = np.array([disc((25, 25 + 9 * k), 14) for k in range(4)]), discs(4, 3, 12)
    other &= ~own
    images = stained(own, [0.6, 0.7, 0.4]) + stained(other, [0.5, 0.7, 0.55], 1)
    assert dice(own[3], fit(images[:3], own[:3]).predict(images[3])) > 0.97


def test_equal_means_with_three_times_the_spread():
    rng = np.random.default_rng(9)
    assert_learns(lambda masks: rng.normal(size=masks.shape) * (1 + 2 * masks), 0.96)


def test_a_ramp_of_twice_the_contrast():
    ramps = 2 * np.array([ROWS, COLUMNS, SIZE - ROWS, SIZE - COLUMNS, ROWS, COLUMNS]) / SIZE
    assert_learns(lambda masks: noisy(masks + ramps), 0.98)


def test_a_red_disc_on_green():
    assert_learns(lambda m: noisy(np.stack([m, ~m, np.zeros_like(m)], axis=-1)), 0.98)


def test_a_ball_in_thick_slices():
    def ball(spacing):
        grid = np.ogrid[tuple(slice(-30, 30, size) for size in spacing)]
        return sum(axis**2 for axis in grid) <= 18**2

    thick, thin = ball((5, 1, 1)), ball((1, 1, 1))
    model = fit([noisy(thick, 0.5)], [thick], spacing=(5, 1, 1))
    assert dice(thick, model.predict(noisy(thick, 0.5, seed=1))) > 0.96
    assert dice(thin, model.segment(noisy(thin, 0.5, seed=1), spacing=1).mask) > 0.93


def test_masked_pixels_affect_nothing():
    outside = np.broadcast_to(~disc(radius=45), (4, SIZE, SIZE))
    masks = np.array([disc(centre, 14) for centre in [(40, 40), (55, 45), (45, 60), (50, 35)]])
    found = []
    for fill in (0, 1e6):
        images = np.ma.masked_array(np.where(outside, fill, 5 + 0.1 * noisy(masks)), outside)
        found.append(fit(images[:3], masks[:3]).segment(images[3]))
    assert dice(masks[3], found[0].mask) > 0.97
    np.testing.assert_array_equal(found[0].field, found[1].field)


def thin_shapes(seed):
    shift = np.random.default_rng(seed).integers(-3, 4, 2)
    lines, wedge = np.zeros((2, SIZE, SIZE), bool)
    for ends in [(8, 8, 8, 40), (16, 8, 40, 32), (40, 50, 16, 74)]:
        lines[line(*ends)] = True
    wedge[polygon([84, 90, 87], [8, 8, 88])] = True
    ring = disc((60, 48), 14) & ~disc((60, 48), 10)
    return np.roll([lines, wedge, ring], shift, axis=(1, 2))


def test_rings_wedges_and_lines_are_kept():
    masks = np.array([thin_shapes(seed).any(axis=0) for seed in range(4)])
    images = noisy(masks, 0.1)
    found = fit(images[:3], masks[:3]).predict(images[3])
    assert all(found[part].mean() > 0.97 for part in thin_shapes(3))
    assert dice(masks[3], found) > 0.98


@pytest.mark.parametrize("value", [True, 1, 255, 1.0, 2**40])
def test_zero_is_background_whatever_marks_the_object(value):
    masks = discs(3, 0)
    model = fit(noisy(masks), masks * value, likelihood="gaussian")
    assert dice(disc(), model.predict(noisy(disc(), seed=3))) > 0.98


def test_an_anti_aliased_mask_means_what_a_sharp_one_does():
    masks = discs(3, 0)
    soft = np.rint(gaussian_filter(255.0 * masks, (0, 1, 1))).astype(np.uint8)
    model = fit(noisy(masks), soft, likelihood="gaussian")
    result = model.segment(noisy(disc(), seed=3))
    assert dice(disc(), result.mask) > 0.99
    assert result.labels.max() == 1
    assert model.score(noisy(masks), soft) > 0.99


def test_many_thin_objects_in_eight_bits_are_still_labels():
    labels = np.zeros((2, SIZE, SIZE), np.uint8)
    labels[:, 3:63:3, 5:-5] = 4 * np.arange(1, 21)[:, None]
    labels[:, 64:94, 2:-2] = 100
    images = noisy(labels > 0, 0.05)
    assert dice(labels[1], fit(images[:1], labels[:1]).predict(images[1])) > 0.99


@pytest.mark.parametrize(
    "likelihood", ["auto", "gaussian", "poisson-gaussian", "gamma", "histogram"]
)
def test_an_empty_mask_and_constant_classes_give_a_working_model(likelihood):
    masks = np.array([disc((40, 40)), np.zeros((SIZE, SIZE), bool), disc((55, 50))])
    model = fit(100 * masks.astype(np.uint8), masks, likelihood=likelihood)
    assert dice(disc(), model.predict(100 * disc().astype(np.uint8))) > 0.995
    assert not model.predict(np.zeros((SIZE, SIZE))).any()


def test_objects_far_larger_or_smaller_than_in_training(model):
    for mask in (disc(radius=46), disc(radius=8)):
        assert dice(mask, model.predict(noisy(mask, seed=2))) > 0.95


@pytest.mark.parametrize("width", [1, 5, 20])
def test_zero_padding_is_not_taken_for_the_background(model, width):
    image = np.pad(5 + noisy(disc(), seed=3), [(0, 0), (width, 0)])
    assert dice(np.pad(disc(), [(0, 0), (width, 0)]), model.predict(image)) > 0.97


def test_zero_padding_is_not_taken_for_a_dark_object():
    model = fit(0.5 + noisy(-1.0 * discs(3, 0), 0.03), discs(3, 0))
    image = 0.5 + noisy(-1.0 * disc(), 0.03, seed=3)
    padding = [(7, 0), (20, 0)]
    assert dice(np.pad(disc(), padding), model.predict(np.pad(image, padding))) > 0.97


def test_a_dark_object_that_is_clipped_to_zero_is_not_taken_for_padding():
    model = fit(0.5 + noisy(-1.0 * discs(3, 0), 0.03), discs(3, 0))
    mask = disc((48, 5), 20)
    assert dice(mask, model.predict((0.5 + noisy(0.0 * mask, 0.03)) * ~mask)) > 0.97


def test_black_objects_at_the_frame_are_not_taken_for_padding():
    masks = np.array([disc((48, 10 + 20 * k), 36) for k in range(4)])
    images = (2 + noisy(0.0 * masks)) * ~masks
    assert dice(masks[0], fit(images[1:], masks[1:]).predict(images[0])) > 0.99
