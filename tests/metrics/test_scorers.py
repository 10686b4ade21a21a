import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import contourfit as cf
from contourfit import metrics


@pytest.fixture(scope="module")
def data():
    images, labels = cf.datasets.frayed_nuclei(4, shape=(96, 96), radius=9)
    widths = (96, 80, 90, 70)
    return [[x[:, :w] for x, w in zip(part, widths, strict=True)] for part in (images, labels)]


def make_model():
    return cf.ProbabilisticContour(likelihood="gaussian", spacing=0.5)


def test_scorers_average_their_metric_with_higher_better(data):
    images, labels = data
    model = make_model().fit(images, labels)
    masks, objects = model.predict(images), model.predict_labels(images)
    for scorer, metric, found, factor in [
        (metrics.dice_scorer, metrics.dice, masks, 1),
        (metrics.iou_scorer, metrics.iou, masks, 1),
        (metrics.object_scorer, metrics.object_score, objects, 1),
        (metrics.boundary_distance_scorer, metrics.boundary_distance, masks, -0.5),
        (metrics.hausdorff_scorer, metrics.hausdorff_distance, masks, -0.5),
    ]:
        expected = factor * np.mean(list(map(metric, labels, found, strict=True)))
        assert scorer(model, images, labels) == pytest.approx(expected)
    assert metrics.dice_scorer(model, images[0], labels[0]) == model.score(images[0], labels[0])


def test_scorers_reach_through_searches_and_pipelines(data):
    invert = FunctionTransformer(lambda images: [255 - image for image in images])
    search = GridSearchCV(
        make_pipeline(invert, make_model()),
        {"probabilisticcontour__tol": [0.05]},
        scoring=metrics.object_scorer,
        cv=2,
    )
    scoring = {"objects": metrics.object_scorer, "distance": metrics.boundary_distance_scorer}
    scores = cross_validate(search, *data, scoring=scoring, cv=2, error_score="raise")
    assert scores["test_objects"].min() > 0.5
    assert -1 < scores["test_distance"].min() < 0


def test_scorers_leave_out_what_the_images_mask(data):
    model, labels = make_model().fit(*data), data[1]
    images = [np.ma.masked_where(np.indices(x.shape)[1] < 40, x) for x in data[0]]
    assert metrics.dice_scorer(model, iter(images), labels) == model.score(images, labels) > 0.9
    assert metrics.object_scorer(model, images, labels) > 0.6
