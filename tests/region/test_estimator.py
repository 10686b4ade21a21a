import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

import contourfit as cf
from contourfit.metrics import dice


@pytest.fixture(scope="module")
def nuclei():
    shapes = [(96, 96), (80, 120), (101, 77), (96, 130)]
    sets = [
        cf.datasets.frayed_nuclei(shape=s, radius=10, random_state=i) for i, s in enumerate(shapes)
    ]
    return [images[0] for images, _ in sets], [labels[0] for _, labels in sets]


@pytest.fixture(scope="module")
def model(nuclei):
    return cf.ProbabilisticContour().fit(nuclei[0][:3], nuclei[1][:3])


def gaussian(**options):
    return cf.ProbabilisticContour(likelihood="gaussian", **options)


def test_separate_variances_beat_the_best_tuned_equal_variance_model():
    images, labels = cf.datasets.frayed_nuclei(8, shape=(128, 128))
    separate = gaussian().fit(images[:4], labels[:4]).score(images[4:], labels[4:])
    equal = cf.likelihoods.Gaussian(equal_variance=True).fit(images[:4], labels[:4])
    for weight in (0, 0.25, 1, 4, 16):  # tuned on the test images, which favours it
        found = [cf.segment_costs(equal.cost(image), weight).mask for image in images[4:]]
        assert separate > np.mean(list(map(dice, labels[4:], found, strict=True))) + 0.01


def test_held_out_dice_foretells_the_score(model, nuclei):
    assert model.held_out_dice_ == pytest.approx(model.score(nuclei[0][3], nuclei[1][3]), abs=0.02)
    assert model.held_out_dice_ > 0.95


def test_held_out_dice_exposes_masks_that_cannot_be_learned():
    rng = np.random.default_rng(0)
    masks = np.kron(rng.random((3, 6, 6)) < 0.3, np.ones((8, 8), bool))
    assert cf.ProbabilisticContour().fit(rng.random(masks.shape), masks).held_out_dice_ < 0.6


def test_one_bare_image_is_enough(nuclei):
    assert cf.ProbabilisticContour().fit(nuclei[0][0], nuclei[1][0]).score(*nuclei) > 0.95


def test_position_is_learned_where_nothing_else_tells():
    masks = np.zeros((4, 48, 48), bool)
    masks[:, 8:20, 8:20] = True
    images = masks | np.roll(masks, 20, axis=(1, 2)) | np.roll(masks, 20, axis=1)
    images = images + 0.3 * np.random.default_rng(0).normal(size=masks.shape)
    model = cf.ProbabilisticContour(likelihood=cf.likelihoods.Texture(position=True))
    assert model.fit(images[:3], masks[:3]).score(images[3], masks[3]) > 0.95


def test_scribbles_train_nearly_as_well(model, nuclei):
    scribbles = []
    for labels in nuclei[1][:3]:
        scribbles.append(np.full(labels.shape, -1))
        scribbles[-1][10::25] = labels[10::25]
    scribbled = cf.ProbabilisticContour().fit(nuclei[0][:3], scribbles)
    assert scribbled.score(*nuclei) > model.score(*nuclei) - 0.03


@pytest.mark.parametrize("polarity", [1, -1])
@pytest.mark.parametrize("radius", [5, 30, 44])
def test_without_masks_the_object_is_the_class_off_the_rim(polarity, radius):
    mask = np.hypot(*(np.indices((96, 96)) - 48)) < radius
    image = polarity * mask + 0.3 * np.random.default_rng(0).normal(size=mask.shape)
    model = cf.ProbabilisticContour().fit(image)
    assert dice(mask, model.predict(image)) > 0.9
    assert model.held_out_dice_ is None


def test_without_masks_a_ramp_is_not_an_object():
    rows, columns = np.indices((96, 96))
    mask = np.hypot(rows - 48, columns - 40) < 24
    image = mask + columns / 48 + 0.2 * np.random.default_rng(0).normal(size=mask.shape)
    assert dice(mask, cf.ProbabilisticContour().fit(image).predict(image)) > 0.97


def test_every_seed_is_obeyed(model, nuclei):
    seeds = np.random.default_rng(0).choice(3, nuclei[0][3].shape, p=[0.98, 0.01, 0.01])
    result = model.segment(nuclei[0][3], seeds=seeds)
    assert result.labels[seeds == 2].all()
    assert not result.mask[seeds == 1].any()


def test_probabilities_are_calibrated():
    images, labels = cf.datasets.frayed_nuclei(8, shape=(128, 128), noise=40)
    model = cf.ProbabilisticContour().fit(images[:4], labels[:4])
    found, truth = model.predict_proba(images[4:]).ravel(), labels[4:].ravel() > 0
    bins = np.minimum(found * 5, 4).astype(int)
    assert np.abs(np.bincount(bins, found - truth)).sum() / found.size < 0.01
    assert np.mean((found > 0.2) & (found < 0.8)) > 0.02


def test_a_callback_cancels():
    images, labels = cf.datasets.frayed_nuclei(2, shape=(96, 96), noise=60)
    result = gaussian(tol=1e-6).fit(images, labels).segment(images[0], callback=lambda done: True)
    assert not result.converged


def test_threads_do_not_change_the_model_or_the_result():
    images, labels = cf.datasets.frayed_nuclei(3, shape=(300, 300))
    one, two = (cf.ProbabilisticContour(n_threads=n).fit(images, labels) for n in (1, 2))
    np.testing.assert_array_equal(one.predict_proba(images[0]), two.predict_proba(images[0]))


def test_later_changes_to_the_image_do_not_reach_the_result(model, nuclei):
    image = nuclei[0][3].astype(np.float32)
    expected, result = model.segment(image.copy()), model.segment(image)
    image[:] = 0
    np.testing.assert_array_equal(result.labels, expected.labels)


def test_results_take_the_form_of_the_input(model, nuclei):
    image = nuclei[0][0]
    assert model.predict(image).shape == image.shape
    assert model.predict(np.stack([image, image])).shape == (2, *image.shape)
    assert [mask.shape for mask in model.predict(nuclei[0])] == [x.shape for x in nuclei[0]]


@pytest.mark.parametrize("dtype", ["u1", "i2", ">u2", "i8", "f2", ">f4", "f8", np.longdouble])
def test_every_dtype_and_stride_gives_the_same_mask(model, nuclei, dtype):
    image = np.asfortranarray(np.repeat(nuclei[0][3], 2, axis=1).astype(dtype))[:, ::2]
    image.flags.writeable = False
    np.testing.assert_array_equal(model.predict(image), model.predict(nuclei[0][3]))


@pytest.mark.parametrize("turn", [np.transpose, np.flipud, np.fliplr])
def test_transposes_and_flips_agree(model, nuclei, turn):
    for image in nuclei[0]:
        assert np.mean(turn(model.predict(turn(image))) == model.predict(image)) >= 0.99


@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 37), (37, 1), (2, 2), (3, 1030), (1, 9, 8), (5, 1, 7)]
)
@pytest.mark.parametrize("likelihood", ["auto", "gaussian"])
def test_odd_shapes(shape, likelihood):
    masks = np.random.default_rng(0).random((3, *shape)) < 0.5
    masks[0].flat[0], masks[1].flat[0] = True, False
    model = cf.ProbabilisticContour(likelihood=likelihood).fit(list(masks * 9), list(masks))
    result = model.segment(masks[2] * 9)
    assert result.labels.shape == shape
    assert np.isfinite(result.field).all()


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize("likelihood", ["auto", "gaussian", "histogram"])
def test_extreme_values(nuclei, scale, likelihood):
    images = [image * scale for image in nuclei[0]]
    model = cf.ProbabilisticContour(likelihood=likelihood).fit(images, nuclei[1])
    assert model.score(images, nuclei[1]) > 0.95
    images[0][:3, :3] = -3e38, 3e38, 0
    assert np.isfinite(model.predict_proba(images[0])).all()


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
    ],
)
def test_scikit_learn_conventions(check):
    check("ProbabilisticContour", cf.ProbabilisticContour())


def test_model_selection_on_images_of_different_sizes(nuclei):
    pipeline = make_pipeline(FunctionTransformer(), gaussian())
    grid = {"probabilisticcontour__likelihood": ["chan-vese", "gaussian"]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2).fit(*nuclei)
    assert search.best_score_ > 0.95
    assert cross_val_score(gaussian(), *nuclei, cv=2).min() > 0.95
    assert (
        min(map(dice, nuclei[1], cross_val_predict(gaussian(), *nuclei, cv=2), strict=True)) > 0.95
    )


def test_pickle_and_refit_give_the_same_model(model, nuclei):
    for other in (
        pickle.loads(pickle.dumps(model)),
        clone(model).fit(nuclei[0][:3], nuclei[1][:3]),
    ):
        np.testing.assert_array_equal(
            other.segment(nuclei[0][3]).field, model.segment(nuclei[0][3]).field
        )


IMAGE, MASK = np.arange(48.0).reshape(6, 8), np.arange(48).reshape(6, 8) > 20


@pytest.mark.parametrize(
    ("images", "masks", "message"),
    [
        ([], [], "empty"),
        ([IMAGE, np.zeros((0, 4))], [MASK, MASK], "image 1 is empty"),
        ([IMAGE, IMAGE], [MASK], "2 images but 1 masks"),
        ([IMAGE, IMAGE], [MASK, MASK.T], r"mask of image 1 has shape \(8, 6\)"),
        ([IMAGE], [MASK.T], r"image 0 has shape \(6, 8\), but its mask"),
        ([IMAGE, IMAGE * np.nan], [MASK, MASK], "image 1 holds NaN"),
        ([IMAGE], [MASK * 0], "none has a foreground"),
        ([IMAGE], [MASK * 0 + 1], "none has a background"),
        ([IMAGE], [MASK * 0.5], "whole numbers"),
        ([IMAGE], [MASK * -2], "below -1"),
        ([IMAGE * 1j], [MASK], "real numbers"),
        ([np.zeros((3, 3, 3))], [np.eye(3)], "channel_axis="),
        ([IMAGE * 0], None, "constant"),
    ],
)
def test_bad_training_data_is_named(images, masks, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cf.ProbabilisticContour().fit(images, masks)


@pytest.mark.parametrize(
    "option",
    [
        {"likelihood": "normal"},
        {"prior": 3},
        {"tol": -1},
        {"max_iter": 0.5},
        {"spacing": (1, 0)},
        {"spacing": (1, 1, 1)},
        {"channel_axis": 5},
        {"n_threads": 0},
    ],
)
def test_bad_parameters_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        cf.ProbabilisticContour(**option).fit([IMAGE], [MASK])


def test_prediction_errors_are_named(model):
    with pytest.raises(NotFittedError):
        cf.ProbabilisticContour().predict([IMAGE])
    with pytest.raises(ValueError, match="no channel axis"):
        model.predict(np.zeros((20, 30, 3)))
    with pytest.raises(ValueError, match="same units"):
        model.segment(IMAGE, spacing=1000)


@pytest.mark.parametrize("method", ["predict", "predict_labels", "predict_proba"])
@pytest.mark.parametrize("prior", [cf.priors.Calibrated(area_offset=0.7), "laplace"])
def test_small_images_in_a_batch_give_what_each_gives_alone(nuclei, prior, method):
    predict = getattr(gaussian(prior=prior, spacing=(1, 2)).fit(*nuclei), method)
    image = nuclei[0][0]
    crops = [image[k : k + 40 + k % 3, k : k + 50] for k in range(40)]
    crops[5] = np.ma.masked_greater(crops[5], np.quantile(image, 0.9))
    for batch in (crops, np.array(crops[::3] * 3)):
        for found, crop in zip(predict(batch), batch, strict=True):
            np.testing.assert_array_equal(found, predict(crop), strict=True)


def test_a_batch_warns_of_each_small_image_that_did_not_converge(nuclei):
    model = gaussian().fit(*nuclei).set_params(max_iter=1, tol=1e-9)
    batch = np.full((40, 32, 32), np.median(nuclei[0][0]))
    batch[[3, 38]] = nuclei[0][0][30:62, 30:62]
    with pytest.warns(ConvergenceWarning) as caught:
        model.predict(batch)
    assert [str(each.message).split()[7] for each in caught] == ["3", "38"]


def test_a_prior_may_reuse_the_array_that_it_returns(nuclei):
    class Thrifty:
        def fit(self, images, masks, costs):
            self.arrays = {}

        def terms(self, image, cost):
            return np.add(cost, 0.5, out=self.arrays.setdefault(cost.shape, cost.copy())), 1.0

    model = gaussian(prior=Thrifty(), n_threads=1).fit(*nuclei)
    crops = np.array([nuclei[0][0][k : k + 32, k : k + 32] for k in range(40)])
    alone = [model.predict_proba(crop) for crop in crops]
    np.testing.assert_array_equal(model.predict_proba(crops), alone)
