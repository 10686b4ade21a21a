"""Tiles of a NumPy array or memory map, shared among threads. This needs no Dask."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from contourfit._core.threads import map_threads
from contourfit.images.collection import DTYPES
from contourfit.images.image import Box
from contourfit.tiling.grid import Grid, Index
from contourfit.tiling.steps import Steps


def predict_in_tiles(steps: Steps, image: NDArray[Any], n_threads: int) -> NDArray[Any]:
    planes, result = steps.channels_first(image), np.empty(steps.shape, DTYPES[steps.output])

    def for_each(grid: Grid, step: Callable[[Index, Box, Box], Any]) -> list[Any]:
        indices = list(np.ndindex(grid.counts))
        threads = min(n_threads, len(indices))
        return map_threads(lambda k, _: step(k, *grid.boxes(k)), indices, threads, detached=True)

    def sample(index: Index, core: Box, window: Box) -> object:
        return steps.sample(planes[:, *window], exposure, index)

    def segment(index: Index, core: Box, window: Box) -> object:
        tile = steps.segment(planes[:, *window], exposure, agreement, index)
        if isinstance(tile, tuple):
            packed[index], summary = tile
            return summary
        result[core] = tile
        return None

    def paint(index: Index, core: Box, window: Box) -> None:
        result[core] = packed[index].unpack(numbers[index])

    exposure = steps.survey(planes[:, *np.ix_(*steps.surveyed_pixels())])
    agreement = steps.agree(for_each(steps.crops, sample))
    packed = np.empty(steps.tiles.counts, object)
    summaries = for_each(steps.tiles, segment)
    if steps.output == "labels":
        numbers = steps.stitch(summaries)
        for_each(steps.tiles, paint)
    return result
