"""The benchmark's data sets: read from a folder, or generated when there is none.

The folder holds SET/{train,test}/{images,masks}/NAME.{png,tif}. A folder `cases` beside it
holds real.py and shapes.py, which derive the low-light, boxed and damaged-outline sets.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import imageio.v3 as iio
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from contourfit import datasets

REGION_SETS = (
    *("nuclei-uniform", "low-light", "nuclei-mixed", "nuclei-uneven"),
    *("histology", "phase", "hippocampus"),
)
OBJECT_SETS = ("nuclei-uniform", "nuclei-mixed", "nuclei-uneven", "histology")
BOXED_SETS = (*OBJECT_SETS, "ultrasound")

_BLOB_SCALES = {2: 12, 3: 6}  # by dimension, in pixels
_DRAWINGS = {"star": datasets.star, "guitar": datasets.guitar}


class Split(NamedTuple):
    images: list[NDArray]
    masks: list[NDArray]  #: label images, as stored


class DataSet(NamedTuple):
    train: Split
    test: Split


@dataclass(frozen=True)
class Data:
    """What every suite's `run` is given. Each method maps the names of sets to their contents."""

    folder: Path | None

    def whole(self, names: Sequence[str] = REGION_SETS) -> dict[str, DataSet]:
        """Whole images: five to train on, and the rest to test."""
        if self.folder is None:
            nuclei = [datasets.frayed_nuclei(n, random_state=n) for n in (5, 15)]
            return {"frayed-nuclei": DataSet(*(Split(list(x), list(y)) for x, y in nuclei))}
        return {name: self._load(name) for name in names}

    def boxed(self, names: Sequence[str] = BOXED_SETS) -> dict[str, DataSet]:
        """Crops of one object each: 12 to train on and 40 to test."""
        if self.folder is None:
            return {
                name: DataSet(_draw(name, range(12), False), _draw(name, range(12, 52), False))
                for name in _DRAWINGS
            }
        crop = self.cases("real").boxed
        return {
            name: DataSet(Split(*crop(*train, 12)), Split(*crop(*test, 40)))
            for name, (train, test) in self.whole(names).items()
        }

    def shapes(self, kind: str, seeds: Sequence[int] = range(100, 110)) -> dict[str, Split]:
        """Damaged outlines, as edge maps (`kind` "edges") or as grey images ("grey")."""
        if self.folder is None:
            return {name: _draw(name, seeds, kind == "edges") for name in _DRAWINGS}
        shapes = self.cases("shapes")
        return {
            name: _split([shapes.make_case(name, kind, seed) for seed in seeds])
            for name in shapes.SHAPES
        }

    def cases(self, name: str) -> ModuleType:
        """Import one module of the `cases` folder."""
        parent = str(self.folder.resolve().parent)
        if parent not in sys.path:
            sys.path.append(parent)
        return import_module(f"cases.{name}")

    def _load(self, name: str) -> DataSet:
        if name == "low-light":
            train, test = self._load("nuclei-uniform")
            dim = self.cases("real").low_light
            return DataSet(
                Split(dim(train.images, train.images, 1), train.masks),
                Split(dim(test.images, train.images, 2), test.masks),
            )
        return DataSet(*(_read(self.folder / name / part) for part in DataSet._fields))


def noisy_blobs(shape, noise, seed=0):
    """Return costs and the true mask. About 30% of the pixels are object."""
    rng = np.random.default_rng(seed)
    smooth = gaussian_filter(rng.standard_normal(shape, np.float32), _BLOB_SCALES[len(shape)])
    truth = smooth > 0.5 * smooth.std()
    image = truth + noise * rng.standard_normal(shape, np.float32)
    return 0.5 - image, truth


def _read(folder: Path) -> Split:
    return Split(
        *([iio.imread(p) for p in sorted((folder / part).iterdir())] for part in Split._fields)
    )


def _draw(name: str, seeds: Sequence[int], edges: bool) -> Split:
    return _split([_DRAWINGS[name](edges=edges, random_state=seed) for seed in seeds])


def _split(cases: Sequence) -> Split:
    return Split([case.image for case in cases], [case.mask for case in cases])
