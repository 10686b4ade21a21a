"""TIFF files that are read and written a part at a time."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask.array as da
import numpy as np
import tifffile
from numpy.typing import NDArray

from contourfit.files.ome_zarr import lazily, store
from contourfit.files.scan import Scan
from contourfit.files.tiff import write_labels

_TILE = 512


class _Pixels:
    """One series of a TIFF. Each read opens the file, so that this can be sent to a worker."""

    def __init__(self, tiff: tifffile.TiffFile, series: Any, flags: dict[str, Any]) -> None:
        self.path, self.flags = tiff.filehandle.path, flags
        self.number, self.shape, self.dtype = tiff.series.index(series), series.shape, series.dtype
        self.offset, self.stored = series.dataoffset, series.dtype.newbyteorder(tiff.byteorder)
        page = series.keyframe
        unit = (1, *page.chunks[1:]) if self.offset is not None else page.chunks
        self.chunks = (1,) * (len(self.shape) - len(unit)) + unit

    def __getitem__(self, box: Any) -> NDArray[Any]:
        if self.offset is not None:  # uncompressed, and perhaps in one huge strip
            mapped = np.memmap(self.path, self.stored, "r", self.offset, self.shape)
            return np.array(mapped[box], self.dtype)
        return tifffile.imread(
            self.path, series=self.number, level=0, selection=box, maxworkers=1, **self.flags
        )


def read_lazily(tiff: tifffile.TiffFile, series: Any, flags: dict[str, Any]) -> da.Array:
    """`flags` are those with which `tiff` was opened."""
    return lazily(_Pixels(tiff, series, flags))


def write_tiled(path: Path, labels: da.Array, like: Scan) -> None:
    """Write a tiled BigTIFF. Its tiles must come in order, so they pass through a Zarr array."""
    chunks = [1] * (labels.ndim - 2) + [min(_TILE, labels.chunksize[-2]), labels.chunksize[-1]]
    with TemporaryDirectory(prefix=".", dir=path.parent, ignore_cleanup_errors=True) as folder:
        tiles = _tiles(store(Path(folder, "labels"), labels, chunks))
        write_labels(
            path, tiles, like, shape=labels.shape, dtype=np.uint32, tile=(_TILE,) * 2, bigtiff=True
        )


def _tiles(array: Any) -> Iterator[NDArray[np.uint32]]:
    for plane in np.ndindex(array.shape[:-2]):
        for top in range(0, array.shape[-2], _TILE):
            band = array[*plane, top : top + _TILE].astype(np.uint32)
            yield from np.split(band, range(_TILE, band.shape[1], _TILE), axis=1)
