import json
import pickle
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import contourfit as cf
from contourfit import persistence

FIXTURES = sorted(Path(__file__).parent.glob("format-*/*.model"))
IMAGES, LABELS = cf.datasets.frayed_nuclei(2, shape=(64, 64), radius=8)


@pytest.fixture(scope="module")
def model():
    return cf.ProbabilisticContour(likelihood="gaussian").fit(IMAGES, LABELS)


@pytest.fixture
def path(model, tmp_path):
    cf.save(model, tmp_path / "a.model")
    return tmp_path / "a.model"


def rewrite(path, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    change(document)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_files_of_every_released_format_give_their_results(fixture):
    with np.load(fixture.with_suffix(".npz")) as expected:
        labels = cf.load(fixture).segment(expected["image"]).labels
        assert expected["labels"].any()
        assert cf.metrics.dice(expected["labels"], labels) > 0.995
        assert cf.metrics.match_objects(expected["labels"], labels, threshold=0.9).f1 > 0.9


def test_every_stored_type_exists_and_is_in_a_fixture():
    stored = b"".join(fixture.read_bytes() for fixture in FIXTURES)
    assert {name.decode() for name in re.findall(rb'"type": "(.*?)"', stored)} == set(
        persistence.TYPES
    )
    for location in persistence.TYPES.values():
        assert resolve_name(location).__module__ == location.split(":")[0]


@pytest.mark.parametrize("method", [cf.ProbabilisticContour, cf.NonparametricSnake])
def test_round_trip_is_exact(method, tmp_path):
    model = method(spacing=(0.5, 0.5)).fit(IMAGES, LABELS)
    cf.save(model, str(tmp_path / "first"))
    loaded = cf.load(str(tmp_path / "first"))
    assert clone(loaded).get_params() == model.get_params()
    assert np.array_equal(loaded.predict_labels(IMAGES), model.predict_labels(IMAGES))
    cf.save(loaded, tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_plain_values_keep_their_types(path):
    model = cf.load(path)
    model.extra_ = [
        (1, "é", None, True),
        -np.inf,
        np.float32(2),
        np.arange(6, dtype=">i2").reshape(2, 3).T,
    ]
    cf.save(model, path)
    *plain, array = cf.load(path).extra_
    assert repr(plain) == repr(model.extra_[:-1])
    assert array.dtype == np.int16
    assert np.array_equal(array, model.extra_[-1])


def test_what_cannot_be_stored_is_refused_and_harms_no_file(path):
    before, model = path.read_bytes(), cf.load(path)
    with pytest.raises(TypeError, match=r"Pipeline.*joblib"):
        cf.save(make_pipeline(model), path)
    model.likelihood_ = LogisticRegression()
    with pytest.raises(TypeError, match=r"model\.likelihood_ is a LogisticRegression.*joblib"):
        cf.save(model, path)
    with pytest.raises(NotFittedError):
        cf.save(clone(model), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


def test_truncated_flipped_and_foreign_files_are_refused(model, path):
    content = path.read_bytes()
    flipped = content.replace(b"ndim_", b"ndix_")
    np.savez(path.with_suffix(".npz"), a=IMAGES)
    foreign = [pickle.dumps(model), path.with_suffix(".npz").read_bytes()]
    for bad in [b"", content[:100], content[:-30], flipped, *foreign]:
        path.write_bytes(bad)
        with pytest.raises(ValueError, match=r"a\.model is not a contourfit model, or is damaged"):
            cf.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(version=persistence.VERSION + 1, model=None), "newer contourfit"),
        (lambda d: d["model"].update(type="os:system"), "holds a 'os:system'"),
        (lambda d: d["model"]["fitted"].update(__class__=1), "not fitted state"),
        (
            lambda d: d["model"]["fitted"]["splitter_"]["parameters"].update(neck_ratio=[]),
            "wrong type",
        ),
        (lambda d: d["model"]["fitted"].pop("likelihood_"), "damaged"),
        (lambda d: d["model"]["fitted"].update(n_channels_=10**9), "impossible"),
        (lambda d: d["model"]["fitted"]["spacing_"].update(dtype="|O"), "unknown entry"),
        (lambda d: d["model"]["fitted"]["spacing_"].update(shape=[10**12]), "damaged"),
    ],
)
def test_altered_documents_are_refused(path, change, message):
    rewrite(path, change)
    with pytest.raises(ValueError, match=message):
        cf.load(path)


def test_limits(path, monkeypatch):
    rewrite(path, lambda document: None, zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="compressed"):
        cf.load(path)
    rewrite(path, lambda document: document.update(notes=" " * 10**6), zipfile.ZIP_DEFLATED)
    monkeypatch.setattr(persistence, "MAX_BYTES", 10**5)
    with pytest.raises(ValueError, match="larger than the limit"):
        cf.load(path)


@pytest.mark.parametrize("stage", [0, 1])
def test_a_stage_without_networks_is_refused(path, stage):
    model = cf.load(Path(__file__).parent / "format-1/region-default.model")
    model.likelihood_.networks_[stage] = model.likelihood_.networks_[stage][:0]
    cf.save(model, path)
    with pytest.raises(ValueError, match="networks do not match"):
        cf.load(path)


def test_an_absurd_floor_finds_nothing_and_does_not_crash():
    model = cf.load(Path(__file__).parent / "format-1/snake-gradient.model")
    model.edge_maps_ = replace(model.edge_maps_, frame=replace(model.edge_maps_.frame, floor=1e15))
    assert not model.predict(IMAGES[0]).any()
