"""scikit-learn's conventions, what `fit` learns, and its errors."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

import contourfit as cf
from contourfit.metrics import dice


@pytest.fixture(scope="module")
def ragged(draw):
    return [[x[: 90 + i, i:] for i, x in enumerate(part)] for part in draw.training()]


@pytest.mark.parametrize(
    "check",
    [
        "no_attributes_set_in_init",
        "parameters_default_constructible",
        "set_params",
        "estimator_repr",
    ],
)
def test_checks_that_need_no_data(check):
    getattr(estimator_checks, f"check_{check}")("NonparametricSnake", cf.NonparametricSnake())


def test_model_selection_on_images_of_different_sizes(ragged):
    model = cf.NonparametricSnake(edge_map="gradient")
    assert cross_val_score(model, *ragged, cv=2).min() > 0.97
    assert min(map(dice, ragged[1], cross_val_predict(model, *ragged, cv=2), strict=True)) > 0.97
    pipeline = make_pipeline(FunctionTransformer(lambda images: [-x for x in images]), model)
    grid = {"nonparametricsnake__edge_map": ["precomputed", "gradient"]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2).fit(*ragged)
    assert search.best_params_ == {"nonparametricsnake__edge_map": "gradient"}


def test_pickles_and_clones_agree(snake, draw):
    image = draw.noisy(draw.cover())
    result = pickle.loads(pickle.dumps(snake.segment(image)))
    for copy in (pickle.loads(pickle.dumps(snake)), clone(snake).fit(*draw.training())):
        assert np.array_equal(copy.segment(image).contours[0], result.contours[0])


def test_one_thread_or_two(snake, draw):
    image = np.tile(draw.noisy(draw.cover()), (6, 6))
    copy = pickle.loads(pickle.dumps(snake))
    one, two = (copy.set_params(n_threads=n).segment(image).contours for n in (1, 2))
    assert len(one) == 36
    assert np.array_equal(np.vstack(one), np.vstack(two))


@pytest.mark.parametrize("method", ["predict", "predict_labels"])
def test_small_images_in_a_batch_give_what_each_gives_alone(snake, draw, method):
    predict = getattr(snake, method)
    batch = [draw.noisy(draw.cover(k / 2), seed=k)[k % 5 :] for k in range(40)]
    batch[30] = np.ma.masked_array(batch[30], np.indices(batch[30].shape)[1] > 50)
    for found, image in zip(predict(batch), batch, strict=True):
        np.testing.assert_array_equal(found, predict(image), strict=True)


def test_predict_finds_one_object_or_all_as_in_training(draw):
    images, masks = draw.training()
    pair = draw.cover(16) + draw.cover(9, (14, 14))
    one = cf.NonparametricSnake(edge_map="gradient").fit(images, masks)
    every = clone(one).fit([*images, draw.noisy(pair)], [*masks, pair > 0.5])
    assert (one.objects_, every.objects_) == ("one", "all")
    assert dice(draw.disc(16), one.predict(draw.noisy(pair))) > 0.97
    assert dice(pair > 0.5, every.predict(draw.noisy(pair))) > 0.97


@pytest.mark.parametrize("spacing", [1.0, 0.25])
def test_the_offset_is_learned_in_physical_units(draw, spacing):
    model = cf.NonparametricSnake(edge_map="gradient", spacing=spacing)
    model.fit([draw.noisy(draw.cover(20))], [draw.disc(22)])
    assert model.edge_maps_.frame.offset == pytest.approx(2 * spacing, rel=0.1)
    assert dice(draw.disc(32), model.predict(draw.noisy(draw.cover(30)))) > 0.99


def test_heavy_noise_raises_the_scale(draw):
    model = cf.NonparametricSnake(edge_map="gradient").fit(*draw.training(noise=1.6))
    assert model.edge_maps_.frame.scale > 2
    assert dice(draw.disc(), model.predict(draw.noisy(draw.cover(), noise=1.6))) > 0.9


def test_edge_maps_and_pictures_train_together():
    cases = [cf.datasets.star(edges=i % 2, random_state=i) for i in range(10)]
    images, masks = [case.image for case in cases], [case.mask for case in cases]
    model = cf.NonparametricSnake().fit(images[:6], masks[:6])
    assert min(map(dice, masks[6:], model.predict(images[6:]), strict=True)) > 0.95


def test_scribbles_train(draw, snake):
    images, masks = draw.training()
    scribbles = [np.where(np.arange(96) % 8 == 0, mask, -1) for mask in masks]
    assert clone(snake).fit(images, scribbles).score(images, masks) > 0.97


def test_scribbles_on_one_object_do_not_hide_the_others(draw):
    image = draw.noisy(draw.cover(12, (25, 25)) + draw.cover(12, (70, 70)))
    scribbles = np.full(image.shape, -1)
    scribbles[25] = draw.disc(12, (25, 25))[25]
    assert cf.NonparametricSnake().fit(image, scribbles).segment(image).labels.max() == 2


def test_seeds_are_obeyed(snake, draw):
    seeds = np.zeros((96, 96), int)
    seeds[47, 35], seeds[47, 60], seeds[24:28, 48], seeds[3:6, 3:6] = 2, 3, 1, 4
    result = snake.segment(draw.noisy(draw.cover()), seeds=seeds)
    assert sorted(result.labels[[47, 47, 4], [40, 55, 4]]) == [1, 2, 3]
    assert not result.mask[seeds == 1].any()


def test_only_predicting_needs_a_fit(draw):
    model, image = cf.NonparametricSnake(), draw.noisy(draw.cover())
    assert dice(draw.disc(), model.segment(image).mask) > 0.99
    with pytest.raises(NotFittedError):
        model.predict([image])


@pytest.mark.parametrize(
    ("options", "images", "masks", "message"),
    [
        ({"edge_map": "canny"}, [np.eye(8)], [np.eye(8)], "edge_map"),
        ({"objects": 2}, [np.eye(8)], [np.eye(8)], "objects"),
        ({"scale": -1}, [np.eye(8)], [np.eye(8)], "scale"),
        ({}, [np.eye(8)] * 2, [np.eye(8), np.eye(9)], "image 1"),
        ({}, [np.eye(8), np.full((8, 8), np.nan)], [np.eye(8)] * 2, "image 1 holds NaN"),
        ({}, [np.eye(8)], [np.zeros((8, 8))], "one class"),
        ({}, [], [], "empty"),
        ({}, [np.ones((6, 6, 6))], [np.tri(6) * np.ones((6, 1, 1))], "2-D"),
    ],
)
def test_bad_training_is_explained(options, images, masks, message):
    with pytest.raises(ValueError, match=message):
        cf.NonparametricSnake(**options).fit(images, masks)
