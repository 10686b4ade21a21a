"""`contourfit fit`: from folders of images and masks to a model file."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from skimage.transform import resize

from contourfit._atomic import atomic
from contourfit.base import ContourEstimator
from contourfit.cli.console import notify, run_batch
from contourfit.cli.model import FileModel, spacing_like
from contourfit.files.masks import read_pair
from contourfit.files.names import pair_files
from contourfit.files.reading import ReadOptions, as_grey, blaming, mask_invalid, pick_channels
from contourfit.files.scan import MICRONS, PIXEL, Scan

_SAME_SIZE = 0.05  # images whose pixel sizes are closer than this share are not resampled
_POOR_DICE = 0.5


class Example(NamedTuple):
    path: Path
    image: Scan
    mask: Scan


def fit_files(
    estimator: ContourEstimator,
    images: Path,
    masks: Path,
    output: Path,
    options: ReadOptions,
    *,
    scribbles: bool,
) -> FileModel:
    examples = _read_examples(images, masks, options, scribbles)
    spacing, unit = _common_spacing([example.image for example in examples])
    frames: list[tuple[Path, NDArray[Any], NDArray[Any]]] = []
    for path, image, mask in examples:
        with blaming(path):
            own = spacing if image.unit == PIXEL else spacing_like(image, spacing, unit)
            frames += [
                (path, *_resample(frame, labels, own / spacing))
                for frame, labels in zip(image.frames, mask.frames, strict=True)
                if labels.max() >= 0  # most frames of a scribbled film are not painted
            ]
    if not frames:
        raise ValueError("the scribbles are blank; paint background with 1 and objects with 2")
    paths, arrays, labels = zip(*frames, strict=True)
    estimator.set_params(
        spacing=tuple(spacing.tolist()), channel_axis=-1 if "C" in examples[0].image.axes else None
    )
    notify(f"Fitting on {len(arrays)} image(s)...")
    try:
        estimator.fit(arrays, labels)
    except ValueError as error:
        named = re.sub(r"\bimage (\d+)\b", lambda found: str(paths[int(found[1])]), str(error))
        raise ValueError(named) from error
    _report_quality(getattr(estimator, "held_out_dice_", None))
    model = FileModel(estimator.set_params(n_threads=None), unit, options.channels)
    with atomic(output) as draft:
        model.save(draft)
    return model


def _report_quality(dice: float | None) -> None:
    if dice is None:
        return
    notify(f"Dice on held-out training pixels: {dice:.3f}")
    if dice < _POOR_DICE:
        notify(
            "Warning: that is poor. Check that the masks belong to these images, and pass "
            "--scribbles if they are only partly painted."
        )


def _read_examples(
    images: Path, masks: Path, options: ReadOptions, scribbles: bool
) -> list[Example]:
    """Read all pairs, and check that they have the same axes and channels."""

    def read(pair: tuple[Path, Path], threads: int) -> Example:
        image, mask = read_pair(*pair, options, scribbles=scribbles)
        with blaming(pair[0]):
            return Example(pair[0], pick_channels(image, options.channels), mask)

    examples, failures = run_batch("Reading", read, pair_files(images, masks, notify), 1)
    if failures:
        raise ValueError(f"no model was fitted, since {len(failures)} pair(s) could not be read")
    greys = [example._replace(image=as_grey(example.image)) for example in examples]
    if all(example.image.n_channels == 1 for example in greys):
        examples = greys
    kinds = {f"{len(e.image.spacing)}-D with {e.image.n_channels} channel(s)": e for e in examples}
    if len(kinds) > 1:
        found = "; ".join(f"{example.path} is {kind}" for kind, example in kinds.items())
        raise ValueError(f"the images must be alike (--channel and --axes can help), but {found}")
    return examples


def _common_spacing(scans: list[Scan]) -> tuple[NDArray[Any], str]:
    """Return the pixel size and unit of the median image, among those that state one."""
    stated = [scan for scan in scans if scan.unit != PIXEL]
    ranked = sorted(stated, key=lambda scan: scan.spacing[-1] * MICRONS[scan.unit]) or scans[:1]
    middle = ranked[(len(ranked) - 1) // 2]
    return np.array(middle.spacing), middle.unit


def _resample(
    image: NDArray[Any], labels: NDArray[Any], zoom: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    if np.abs(zoom - 1).max() > _SAME_SIZE:
        shape = np.maximum(np.round(labels.shape * zoom), 1)
        image = resize(image.astype(np.float32), shape, order=1)
        labels = resize(labels, shape, order=0, anti_aliasing=False, preserve_range=True)
    return mask_invalid(image), labels
