"""The steps as a Dask graph."""

import math
import uuid
from collections.abc import Sequence
from functools import partial
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import List, TaskRef
from numpy.typing import NDArray

from contourfit._typing import Labels, Output
from contourfit.images.collection import DTYPES, Batch, as_batch
from contourfit.images.image import Box, as_real_array
from contourfit.region.estimator import ProbabilisticContour
from contourfit.tiling.graph import Graph
from contourfit.tiling.grid import Grid, Index, lengths
from contourfit.tiling.steps import Steps
from contourfit.tiling.stitching import Packed, Summary

_OPEN_SLABS = 2  # of tiles along the first axis, that may be under way at once


def predict_array(model: ProbabilisticContour, output: Output, images: da.Array) -> da.Array:
    """Predict one bare image, or a stack."""
    batch = as_batch(_stand_in(images, "the array of images"), model._layout().array_ndim)
    if batch.bare:
        return predict_image(model, output, images, batch.name(0))
    names = [batch.name(index) for index in range(len(images))]
    return _predict_stack(model, output, images, names)


def predict_image(
    model: ProbabilisticContour, output: Output, image: da.Array, name: str
) -> da.Array:
    _stand_in(image, name)
    return _predict_stack(model, output, image[None], [name])[0]


def _stand_in(array: da.Array, name: str) -> NDArray[Any]:
    """An array of the same shape and type, which can be checked without computing anything."""
    if np.isnan(array.shape).any():
        raise ValueError(f"the shape of {name} is unknown; call its compute_chunk_sizes() first")
    return as_real_array(np.broadcast_to(np.zeros((), array.dtype), array.shape), name)


def _predict_stack(
    model: ProbabilisticContour, output: Output, images: da.Array, names: Sequence[str]
) -> da.Array:
    first = Steps(model, output, images[0], names[0])
    if max(first.tiles.counts) > 1:
        pairs = zip(images, names, strict=True)
        return da.stack([_in_tiles(Steps(model, output, x, name), x) for x, name in pairs])
    # Dask would pass a list on to every task, so the names go as an array in the images' chunks.
    blocks = images.rechunk(dict.fromkeys(range(1, images.ndim), -1))
    axes = range(images.ndim)
    spatial = list(axes)
    if model.channel_axis_ is not None:
        del spatial[model.channel_axis_ + (model.channel_axis_ >= 0)]
    return da.blockwise(
        partial(_at_once, first.model, output),
        spatial,
        *(blocks, axes),
        *(da.from_array(np.array(names), blocks.chunks[:1]), [0]),
        concatenate=True,
        meta=np.empty((0,) * len(spatial), DTYPES[output]),
        name=f"{output}-{uuid.uuid4().hex}",
    ).rechunk([images.chunks[axis] for axis in spatial])


def _at_once(
    model: ProbabilisticContour, output: Output, images: NDArray[Any], names: NDArray[np.str_]
) -> NDArray[Any]:
    if not len(images):  # filtering a stack can leave a chunk empty
        return np.empty((0, *model._layout().check(images.shape[1:], "")), DTYPES[output])
    batch = Batch(list(images), stacked=True, names=names.tolist())
    return model._predict_batch(output, batch, 1)


def _in_tiles(steps: Steps, image: da.Array) -> da.Array:
    surveyed = planes = steps.channels_first(image)
    for axis, pixels in enumerate(steps.surveyed_pixels(), 1):
        surveyed = da.take(surveyed, pixels, axis)
    graph = Graph(planes, surveyed := surveyed.rechunk(-1, method="tasks"))
    own = graph.add("steps", lambda: steps)
    exposure = graph.add("survey", Steps.survey, own, TaskRef((surveyed.name, *[0] * planes.ndim)))
    crops = [
        graph.add("sample", Steps.sample, own, graph.read(window), exposure, index)
        for index, window in _windows(steps.crops)
    ]
    agreement = graph.add("agree", Steps.agree, own, List(*crops))

    tiles: list[TaskRef] = []
    summaries: list[TaskRef] = []
    gate, slab = agreement, math.prod(steps.tiles.counts[1:])
    for index, window in _windows(steps.tiles):
        # When one task needs every tile, Dask takes them in any order, and so holds most chunks.
        if summaries and len(tiles) % slab == 0:
            earlier = summaries[-_OPEN_SLABS * slab : (1 - _OPEN_SLABS) * slab]
            gate = graph.add("gate", _nothing, gate, *earlier)
        values = graph.read(window, again_after=gate)
        tiles.append(graph.add("segment", Steps.segment, own, values, exposure, agreement, index))
        if steps.output == "labels":
            summaries.append(graph.add("summary", getitem, tiles[-1], 1))
    if summaries:
        numbers = graph.add("stitch", Steps.stitch, own, List(*summaries))
        tiles = [graph.add("paint", _paint, tile, numbers, k) for k, tile in enumerate(tiles)]
    result = graph.array(tiles, lengths(steps.tiles.cores), DTYPES[steps.output])
    return result.rechunk(planes.chunks[1:], method="tasks")


def _windows(grid: Grid) -> list[tuple[Index, Box]]:
    return [(index, grid.boxes(index)[1]) for index in np.ndindex(grid.counts)]


def _nothing(*_: object) -> None:
    return None


def _paint(tile: tuple[Packed, Summary], numbers: NDArray[Any], position: int) -> Labels:
    return tile[0].unpack(numbers.item(position))
