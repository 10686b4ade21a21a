"""A fitted estimator applied to files: matching their channels and pixel size to its own."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from contourfit.base import ContourEstimator
from contourfit.cli.console import notify
from contourfit.files.reading import ReadOptions, as_grey, mask_invalid, pick_channels
from contourfit.files.scan import IN_TILES, MICRONS, PIXEL, Scan
from contourfit.persistence import read_model, write_model
from contourfit.region.estimator import ProbabilisticContour
from contourfit.segmentation import Segmentation

#: Pixel sizes further apart than this factor are taken for a wrong unit, not another objective.
_MOST_RESCALING = 10
_MOST_UNTILED_PIXELS = 1 << 29  # about 30 GB of memory


@dataclass(frozen=True)
class FileModel:
    estimator: ContourEstimator
    unit: str = PIXEL  #: of the estimator's spacing
    channels: tuple[int, ...] = ()  #: those of the training files that it saw, if not all

    @classmethod
    def load(cls, path: Path) -> FileModel:
        estimator, notes = read_model(path)
        match {"unit": PIXEL, "channels": []} | notes:
            case {"unit": str(unit), "channels": list(channels)} if unit in (*MICRONS, PIXEL):
                if all(isinstance(number, int) and number > 0 for number in channels):
                    return cls(estimator, unit, tuple(channels))
        raise ValueError(f"{path} is damaged: its unit or its channels are impossible")

    def save(self, path: Path) -> None:
        write_model(path, self.estimator, {"unit": self.unit, "channels": self.channels})

    def stack_meaning(self, options: ReadOptions) -> str:
        """What an unnamed axis must be for this model, or "" if that is open."""
        has_channels = self.estimator.n_channels_ > 1 or self.channels or options.channels
        return "Z" if self.estimator.ndim_ == 3 else "C" if has_channels else ""

    def segment(
        self, scan: Scan, path: Path, options: ReadOptions, n_threads: int
    ) -> Iterator[Segmentation]:
        """Segment each frame in turn."""
        estimator: Any = copy.copy(self.estimator).set_params(n_threads=n_threads)
        spacing = self._spacing(scan)
        pixels = scan.frames[0].size // scan.n_channels
        if self.can_tile and pixels > _MOST_UNTILED_PIXELS:
            raise ValueError(f"its {pixels:,} pixels are too many to solve at once. {IN_TILES}")
        for frame in self._frames(scan, options):
            result = estimator.segment(mask_invalid(frame), spacing=spacing)
            if not result.converged:
                warn_of_rough_result(path)
            yield result

    @property
    def can_tile(self) -> bool:
        return isinstance(self.estimator, ProbabilisticContour)

    def label_lazily(self, scan: Scan, options: ReadOptions) -> Any:
        """Return the labels of all frames of a lazy scan."""
        estimator = copy.copy(self.estimator)
        estimator.spacing_ = self._spacing(scan)  # what `predict` takes images to have
        return estimator.predict_labels(self._frames(scan, options))

    def _spacing(self, scan: Scan) -> NDArray[Any]:
        """The scan's pixel size in the estimator's unit."""
        estimator = self.estimator
        if len(scan.spacing) != estimator.ndim_:
            hint = (
                "; to segment each slice, call its Z axis T in --axes" if "Z" in scan.axes else ""
            )
            raise ValueError(
                f"it is {len(scan.spacing)}-D ({scan.axes}), but the model is "
                f"{estimator.ndim_}-D{hint}"
            )
        known = PIXEL not in (scan.unit, self.unit)
        return spacing_like(scan, estimator.spacing_, self.unit) if known else estimator.spacing_

    def _frames(self, scan: Scan, options: ReadOptions) -> NDArray[Any]:
        """Return the frames, with the channels that the estimator expects where it expects them."""
        wanted, axis = self.estimator.n_channels_, self.estimator.channel_axis_
        already_split = scan.n_channels == wanted and max(self.channels, default=0) > wanted
        scan = pick_channels(scan, options.channels or (() if already_split else self.channels))
        if wanted == 1:
            scan = as_grey(scan)
        if scan.n_channels != wanted:
            hint = "; pick with --channel" if scan.n_channels > wanted else ""
            raise ValueError(
                f"it has {scan.n_channels} channel(s), but the model was fitted on {wanted}{hint}"
            )
        if axis is None:
            return scan.frames
        frames = scan.frames if "C" in scan.axes else scan.frames[..., None]
        return np.moveaxis(frames, -1, axis + (axis >= 0))


def warn_of_rough_result(path: Path) -> None:
    notify(f"Warning: {path}: the iterations ran out, so the result may be rough")


def spacing_like(scan: Scan, reference: NDArray[Any], unit: str) -> NDArray[Any]:
    """Return the scan's physical pixel size in `unit`, which must be near `reference`."""
    spacing = np.multiply(scan.spacing, MICRONS[scan.unit] / MICRONS[unit])
    if not 1 / _MOST_RESCALING <= spacing[-1] / reference[-1] <= _MOST_RESCALING:
        raise ValueError(
            f"its pixels are {spacing[-1]:.4g} {unit} wide, against {reference[-1]:.4g} {unit} in "
            "training; if the file is wrong, state the size with --pixel-size"
        )
    return np.where(np.isclose(spacing, reference, rtol=1e-3, atol=0), reference, spacing)
