"""Model files: a ZIP archive of one JSON document and raw arrays. See docs/formats.md."""

import dataclasses
import json
import math
import os
import re
import zipfile
from numbers import Integral, Real
from pathlib import Path
from pkgutil import resolve_name
from types import UnionType
from typing import Any, BinaryIO, Literal, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from contourfit._atomic import atomic
from contourfit._migrations import upgraded
from contourfit.base import ContourEstimator

FORMAT = "contourfit-model"
VERSION = 2
MAX_BYTES = 256 << 20

#: The only classes that a file can name. Names are for ever; when a class moves, change its path.
TYPES = {
    "ProbabilisticContour": "contourfit.region.estimator:ProbabilisticContour",
    "Layout": "contourfit.images.collection:Layout",
    "Laplace": "contourfit.priors.laplace:Laplace",
    "Penalty": "contourfit.solver.multipliers:Penalty",
    "Calibrated": "contourfit.priors.calibrated:Calibrated",
    "Features": "contourfit.likelihoods.features:Features",
    "Gamma": "contourfit.likelihoods.parametric:Gamma",
    "Gaussian": "contourfit.likelihoods.parametric:Gaussian",
    "Histogram": "contourfit.likelihoods.histogram:Histogram",
    "PoissonGaussian": "contourfit.likelihoods.parametric:PoissonGaussian",
    "Texture": "contourfit.likelihoods.texture:Texture",
    "NonparametricSnake": "contourfit.snake.estimator:NonparametricSnake",
    "Splitter": "contourfit.region.instances.splitter:Splitter",
    "Relief": "contourfit.region.instances.relief:Relief",
    "ClassicalEdgeMap": "contourfit.snake.classical:ClassicalEdgeMap",
    "BoxEdgeMap": "contourfit.snake.boxes:BoxEdgeMap",
    "CostEdgeMap": "contourfit.snake.learned:CostEdgeMap",
    "LearnedEdgeMap": "contourfit.snake.learned:LearnedEdgeMap",
    "EdgeMaps": "contourfit.snake.model:EdgeMaps",
}

_DOCUMENT = "model.json"
_MAX_DOCUMENT_BYTES = 4 << 20
_FITTED_NAME = re.compile(r"[a-z]\w*_")
_DTYPE = re.compile(r"\|[biu]1|<[iuf][248]")
_ACCEPTED: dict[type, Any] = {bool: (bool, np.bool_), int: Integral, float: Real}
_OTHER_WAY = (
    "Store such a model with joblib.dump or pickle instead, and open that file only if you "
    "trust it, since opening it runs code."
)


def save(model: ContourEstimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file that every later release can open.

    The file appears whole or not at all, and replaces any file at `path`.

    Raises
    ------
    TypeError
        If the model holds an object that is not contourfit's own, such as a classifier.
    """
    with atomic(Path(path)) as draft:
        write_model(draft, model, {})


def load(path: str | os.PathLike[str]) -> ContourEstimator:
    """Read a model that `save` or `contourfit fit` wrote. No code from the file is run.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or comes from a newer release.
    """
    return read_model(Path(path))[0]


def write_model(path: Path, model: ContourEstimator, notes: dict[str, Any]) -> None:
    """Write a model, with JSON `notes` that are no part of it."""
    if not isinstance(model, ContourEstimator):
        raise TypeError(
            f"only contourfit's estimators can be saved, not a {type(model).__name__}; from a "
            f"search, save its best_estimator_. {_OTHER_WAY}"
        )
    check_is_fitted(model)
    arrays: dict[str, bytes] = {}
    tree = _encode(model, arrays, "model")
    document = {"format": FORMAT, "version": VERSION, "notes": notes, "model": tree}
    members = {_DOCUMENT: json.dumps(document, indent=1).encode(), **arrays}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)  # undated: one model, one file
    if path.stat().st_size > MAX_BYTES or len(members[_DOCUMENT]) > _MAX_DOCUMENT_BYTES:
        raise ValueError(f"the model is larger than a model file may be. {_OTHER_WAY}")


def read_model(path: Path) -> tuple[ContourEstimator, dict[str, Any]]:
    """Return the model in a file, and its notes."""
    with path.open("rb") as file:
        try:
            members = _unpack(file)
            document = json.loads(members.pop(_DOCUMENT))
            if document["format"] != FORMAT:
                raise ValueError("it is another program's file")
            if document["version"] <= VERSION:
                model = _decode(document["model"], members, document["version"])
                _try_out(model)
                return model, dict(document["notes"])
        except Exception as error:  # any part of the file may be of any type, or missing
            raise ValueError(
                f"{path} is not a contourfit model, or is damaged ({type(error).__name__}: {error})"
            ) from error
    raise ValueError(
        f"{path} comes from a newer contourfit (file format {document['version']}, and this "
        f"release reads up to {VERSION}); run pip install --upgrade contourfit"
    )


def stored_parts(part: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the parameters and the fitted state of an estimator or a dataclass."""
    if not isinstance(part, BaseEstimator):
        return {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}, {}
    fitted = {name: value for name, value in vars(part).items() if _FITTED_NAME.fullmatch(name)}
    return part.get_params(deep=False), fitted


def _encode(value: Any, arrays: dict[str, bytes], where: str) -> Any:
    """Return `value` as JSON, and put the bytes of its arrays in `arrays`."""

    def encode_all(items: dict[str, Any]) -> dict[str, Any]:
        return {name: _encode(item, arrays, f"{where}.{name}") for name, item in items.items()}

    if isinstance(value, np.ndarray | np.generic) and not np.ma.isMaskedArray(value):
        dtype = value.dtype.newbyteorder("<")
        if _DTYPE.fullmatch(dtype.str):
            name = f"arrays/{len(arrays)}"
            arrays[name] = np.asarray(value, dtype).tobytes()
            return {"array": name, "dtype": dtype.str, "shape": value.shape}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, int | float | str):
        return value
    if type(value) in (list, tuple):
        items = [_encode(item, arrays, f"{where}[{i}]") for i, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    path = f"{type(value).__module__}:{type(value).__qualname__}"
    name = next((name for name in TYPES if TYPES[name] == path), "")
    if not name:
        raise TypeError(
            f"{where} is a {type(value).__name__}, which cannot be stored as plain arrays. "
            f"{_OTHER_WAY}"
        )
    parameters, fitted = stored_parts(value)
    return {"type": name, "parameters": encode_all(parameters), "fitted": encode_all(fitted)}


def _unpack(file: BinaryIO) -> dict[str, bytes]:
    """Read every member, checking its CRC. None is compressed, so none can outgrow the limit."""
    too_large = ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
    if file.seek(0, os.SEEK_END) > MAX_BYTES:
        raise too_large
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if sum(max(member.file_size, member.compress_size) for member in members) > MAX_BYTES:
            raise too_large
        if archive.getinfo(_DOCUMENT).file_size > _MAX_DOCUMENT_BYTES:
            raise ValueError(
                f"{_DOCUMENT} is larger than the limit of {_MAX_DOCUMENT_BYTES >> 20} MiB"
            )
        if any(member.compress_type != zipfile.ZIP_STORED for member in members):
            raise ValueError("it has been compressed")
        return {member.filename: archive.read(member) for member in members}


def _decode(node: Any, members: dict[str, bytes], version: int) -> Any:
    """Undo `_encode`. Each array is taken out of `members`, so that none is built twice."""
    match node:
        case None | int() | float() | str():
            return node
        case list():
            return [_decode(item, members, version) for item in node]
        case {"tuple": list(items)}:
            return tuple(_decode(items, members, version))
        case {"float": str(text)}:
            return float(text)
        case {"array": name, "dtype": dtype, "shape": shape} if _DTYPE.fullmatch(dtype):
            return _as_array(members.pop(name), np.dtype(dtype), shape)
        case {"type": name, "parameters": dict(parameters), "fitted": dict(fitted)}:
            if name not in TYPES:
                raise ValueError(f"it holds a {name!r:.50}, which may need a newer contourfit")
            if not all(map(_FITTED_NAME.fullmatch, fitted)):
                raise ValueError(f"its {name} has an attribute that is not fitted state")
            arguments = {key: _decode(item, members, version) for key, item in parameters.items()}
            instance = resolve_name(TYPES[name])(**upgraded(name, arguments, version))
            _check_fields(instance)
            vars(instance).update(
                {key: _decode(item, members, version) for key, item in fitted.items()}
            )
            return instance
    raise ValueError(f"unknown entry {node!r:.80}")


def _check_fields(part: Any) -> None:
    """Check a dataclass against its annotations, since `_try_out` does not reach every field."""
    for name, hint in get_type_hints(type(part)).items() if dataclasses.is_dataclass(part) else ():
        if not _conforms(getattr(part, name), hint):
            raise ValueError(f"the {name} of its {type(part).__name__} has the wrong type")


def _conforms(value: Any, hint: Any) -> bool:
    kind, arguments = get_origin(hint) or hint, get_args(hint)
    if kind is UnionType:
        return any(_conforms(value, option) for option in arguments)
    if kind is Literal:
        return isinstance(value, str) and value in arguments
    if kind is tuple and isinstance(value, tuple):
        hints = arguments[:1] * len(value) if ... in arguments else arguments
        return len(hints) == len(value) and all(map(_conforms, value, hints, strict=True))
    return not isinstance(kind, type) or isinstance(value, _ACCEPTED.get(kind, kind))


def _as_array(content: bytes, dtype: np.dtype[Any], shape: list[int]) -> NDArray[Any] | np.generic:
    """Return a writable array in native byte order, or a scalar if it has no axes."""
    return np.frombuffer(content, dtype).reshape(shape).astype(dtype.newbyteorder("="))[()]


def _try_out(model: Any) -> None:
    """Segment a tiny image, so that parts that do not fit together fail now and not in a batch."""
    if not isinstance(model, ContourEstimator):
        raise ValueError("it holds no estimator")
    if model.ndim_ not in (2, 3) or not 0 < model.n_channels_ <= 4096:
        raise ValueError("its dimensions are impossible")
    if not 1e-12 <= model.spacing_.min() <= model.spacing_.max() <= 1e12:
        raise ValueError("its spacing is impossible")
    if model.intensity_scales_.ndim != 1:  # a blank image is not compared with these
        raise ValueError("its intensity scales are impossible")
    blank = np.zeros((8,) * model.ndim_, np.float32)
    if model.channel_axis_ is not None:
        blank = np.stack([blank] * model.n_channels_, axis=model.channel_axis_)
    model.predict_labels([blank])
