"""Predicting a file that is too large to hold, with Dask."""

import sys
import warnings
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import dask
import dask.array as da
from dask.diagnostics import ProgressBar
from sklearn.exceptions import ConvergenceWarning

from contourfit.cli.model import FileModel, warn_of_rough_result
from contourfit.files.large_tiff import write_tiled
from contourfit.files.ome_zarr import CHUNK_SIDE, write_zarr
from contourfit.files.reading import ReadOptions
from contourfit.files.scan import Scan
from contourfit.files.tiff import write_tiff

_MOST_IMAGEJ_PIXELS = 1 << 27  # up to here, labels are gathered into a TIFF that ImageJ opens


def predict_large(
    model: FileModel,
    scan: Scan,
    source: Path,
    options: ReadOptions,
    kind: str,
    draft: Path,
    n_threads: int,
) -> None:
    """Write the labels of a lazy scan, on the cluster if one is connected."""
    with (
        dask.config.set(num_workers=n_threads),
        ProgressBar(minimum=1, out=sys.stderr) if sys.stderr.isatty() else nullcontext(),
        warnings.catch_warnings(record=True, action="once", category=ConvergenceWarning) as caught,
    ):
        # Labels come in the image's chunks, and the image is the cheaper of the two to rechunk.
        side = CHUNK_SIDE[model.estimator.ndim_]
        chunks = [{"T": 1, "C": -1}.get(axis, side) for axis in scan.axes]
        values = da.rechunk(scan.values, chunks, method="tasks")
        if values.dtype.kind == "f":
            values = da.ma.masked_invalid(values)
        labels = model.label_lazily(replace(scan, values=values), options)
        labels = labels if "T" in scan.axes else labels[0]
        if kind == "zarr":
            write_zarr(draft, labels, scan)
        elif labels.size > _MOST_IMAGEJ_PIXELS:
            write_tiled(draft, labels, scan)
        else:
            write_tiff(draft, labels.compute(), scan)
    if any(warning.category is ConvergenceWarning for warning in caught):
        warn_of_rough_result(source)
