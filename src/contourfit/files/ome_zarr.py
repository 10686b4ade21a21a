"""OME-Zarr, and bare Zarr arrays."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import zarr

from contourfit.files.scan import PIXEL, Scan, as_unit, check_size, factors_to, pick_series

#: The chunks of label images along Y and X, and Z if there is one, by dimension.
CHUNK_SIDE = {2: 1024, 3: 128}

_SMALLEST_LEVEL = 2048  # pixels across, which a viewer can show at once
_READ_BYTES = 1 << 22  # small chunks are read several at a time
_COMPRESSOR: Any = {"id": "blosc", "cname": "zstd", "clevel": 1, "shuffle": 0}
_UNIT_NAMES = {
    "nm": "nanometer",
    "µm": "micrometer",
    "mm": "millimeter",
    "cm": "centimeter",
    "m": "meter",
}


def read_zarr(path: Path, series: int | None, lazy_above: float) -> Scan:
    """Read the finest level of one image. `series` counts from 1."""
    node = zarr.open(path.absolute(), mode="r")
    if isinstance(node, zarr.Array):
        return Scan(_values(node, lazy_above), "Q" * (node.ndim - 2) + "YX")
    image = _choose(node, series)
    pyramid = _metadata(image)["multiscales"][0]
    array = image[pyramid["datasets"][0]["path"]]
    # Versions before 0.4 give only the axes' names, or always have all five.
    axes = [{"name": a} if isinstance(a, str) else a for a in pyramid.get("axes", "tczyx")]
    letters = "".join("C" if a.get("type") == "channel" else a["name"][0].upper() for a in axes)
    scales = [
        step["scale"]
        for owner in (pyramid["datasets"][0], pyramid)
        for step in owner.get("coordinateTransformations", ())
        if step["type"] == "scale"
    ]
    sizes = dict(zip(letters, np.prod([np.ones(len(axes)), *scales], axis=0).tolist(), strict=True))
    units = {a: as_unit(axis.get("unit", PIXEL)) for a, axis in zip(letters, axes, strict=True)}
    interval = sizes["T"] if units.get("T") == "second" else None
    scan = Scan(_values(array, lazy_above), letters, interval=interval)
    unit = units.get("X", PIXEL)
    to_unit = factors_to(unit)
    return scan.calibrated(
        {a: sizes[a] * to_unit.get(units[a], 1) for a in letters if a in "ZYX"}, unit
    )


def write_zarr(path: Path, labels: Any, like: Scan) -> None:
    """Write labels, lazy or not, as an OME-Zarr 0.4 pyramid with the axes and sizes of `like`."""
    letters = like.axes.removesuffix("C")
    chunks = [1 if axis == "T" else CHUNK_SIDE[len(like.spacing)] for axis in letters]
    scale = np.array([like.interval or 1.0] * ("T" in letters) + list(like.spacing))
    group = zarr.create_group(path.absolute(), zarr_format=2)
    levels: list[Any] = []
    while True:
        name = str(len(levels))
        array = store(path / name, labels, chunks)
        levels.append(
            {"path": name, "coordinateTransformations": [{"type": "scale", "scale": list(scale)}]}
        )
        if max(array.shape[-2:]) <= _SMALLEST_LEVEL:
            break
        labels = da.from_zarr(array)[..., ::2, ::2]
        scale[-2:] *= 2
    time = {"type": "time"} | ({"unit": "second"} if like.interval else {})
    space = {"type": "space"} | ({} if like.unit == PIXEL else {"unit": _UNIT_NAMES[like.unit]})
    axes = [{"name": axis.lower()} | (time if axis == "T" else space) for axis in letters]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": levels}]
    group.attrs["image-label"] = {"version": "0.4"}


def store(path: Path, values: Any, chunks: Sequence[float]) -> zarr.Array[Any]:
    """Write a bare array, lazy or not."""
    sides = np.minimum(chunks, values.shape).tolist()
    array = zarr.create_array(
        path.absolute(),
        shape=values.shape,
        dtype=values.dtype,
        chunks=sides,
        zarr_format=2,
        compressors=_COMPRESSOR,
        chunk_key_encoding={"name": "v2", "separator": "/"},
    )
    if isinstance(values, da.Array):
        # Each stored chunk must have one writer.
        whole = [
            max(own // side, 1) * side for own, side in zip(values.chunksize, sides, strict=True)
        ]
        values.rechunk(whole, method="tasks").store(array, lock=False)
    else:
        array[...] = values
    return array


def lazily(array: Any) -> da.Array:
    """Wrap something that has a shape, a dtype and chunks, and can be sliced."""
    chunks = da.core.normalize_chunks(
        "auto",
        array.shape,
        limit=max(_READ_BYTES, int(np.prod(array.chunks)) * array.dtype.itemsize),
        dtype=array.dtype,
        previous_chunks=array.chunks,
    )
    meta = np.empty((0,) * len(array.shape), array.dtype)
    return da.from_array(array, chunks, name=False, fancy=False, meta=meta)


def _values(array: Any, lazy_above: float) -> Any:
    if array.size > lazy_above:
        return lazily(array)
    check_size(array.shape, array.dtype)
    return array[...]


def _metadata(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)  # version 0.5 nests it


def _choose(root: zarr.Group, number: int | None) -> Any:
    """The group itself, or one of the numbered images that bioformats2raw puts in it."""
    images: list[Any] = [root]
    if "multiscales" not in _metadata(root):
        images = [root[name] for name in sorted(filter(str.isdigit, root.group_keys()), key=int)]
    if not images or "multiscales" not in _metadata(images[0]):
        raise ValueError("it is a Zarr group, but not an OME-Zarr image; plates are not read")
    return pick_series(images, number)
