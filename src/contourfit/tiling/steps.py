"""What is done to one large image, as steps that may run anywhere and be run again.

`survey` measures the exposure, `sample` and `agree` settle the solver's settings, `segment` does
one tile, and `stitch` numbers the objects. Pixel values reach them with the channels first.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from contourfit._typing import Output
from contourfit.images.exposure import Exposure, grid_indices
from contourfit.images.image import Box, Image, Whole, as_image
from contourfit.likelihoods.foreign import image_cost
from contourfit.priors.base import local_terms
from contourfit.priors.pacing import Problem, sample_spans
from contourfit.region.estimator import ProbabilisticContour
from contourfit.region.probability import probability
from contourfit.tiling.agreement import Agreement
from contourfit.tiling.grid import Grid, Index, cover, within
from contourfit.tiling.margins import margins, periods
from contourfit.tiling.stitching import Packed, Summary, find_basins, stitch


class Steps:
    """The plan for one image. It holds none of the image's pixels."""

    def __init__(self, model: ProbabilisticContour, output: Output, image: Any, name: str) -> None:
        self.shape = model._layout().check(image.shape, name)
        self.model = copy.copy(model)  # which a later `fit` cannot change
        self.output, self.name = output, name
        planes = self.channels_first(image)
        chunks = getattr(planes, "chunksize", (1,) * planes.ndim)[1:]
        overlap = margins(model)
        self.tiles, self.crops = (
            Grid.around(cores, self.shape, overlap, periods(model))
            for cores in (cover(self.shape, chunks, overlap), sample_spans(self.shape))
        )

    def channels_first(self, image: Any) -> Any:
        axis = self.model.channel_axis_
        return image[None] if axis is None else np.moveaxis(image, axis, 0)

    def surveyed_pixels(self) -> list[NDArray[np.intp]]:
        """For each axis, where the values for `survey` lie."""
        return [grid_indices(size, len(self.shape))[:size] for size in self.shape]

    def survey(self, values: NDArray[Any]) -> Exposure:
        """Measure the whole image's exposure, and refuse it if the model would."""
        axis = self.model.channel_axis_
        values = np.ma.masked_where(_unusable(values), values)  # their own tile reports them
        values = values[0] if axis is None else np.moveaxis(values, 0, axis)
        return self.model._parse(values, name=self.name).whole.exposure

    def sample(self, values: NDArray[Any], exposure: Exposure, index: Index) -> Problem:
        core, window = self.crops.boxes(index)
        return self._pose(self._part(values, window, exposure)).crop(within(core, window))

    def agree(self, crops: Sequence[Problem]) -> Agreement:
        share = len(crops) * crops[0].cost.size / math.prod(self.shape)
        return Agreement.reach(self.model, crops, share)

    def segment(
        self, values: NDArray[Any], exposure: Exposure, agreement: Agreement, index: Index
    ) -> NDArray[Any] | tuple[Packed, Summary]:
        """Return the output on a tile's core. For labels, that is only basins so far."""
        core, window = self.tiles.boxes(index)
        model, image = self.model, self._part(values, window, exposure)
        problem = self._pose(image)
        result: NDArray[Any] = agreement.solve(model, problem, self.name)
        if self.output == "labels":
            return find_basins(model.splitter_, image, result, problem.cost, core, window)
        if self.output == "probability":
            result = probability(model.probability_coefficients_, image, problem.cost, result, 1)
        return result[within(core, window)].copy()

    def stitch(self, summaries: Sequence[Summary]) -> NDArray[Any]:
        grid = np.fromiter(summaries, object).reshape(self.tiles.counts)
        return stitch(self.model.splitter_, tuple(self.model.spacing_.tolist()), grid)

    def _pose(self, image: Image) -> Problem:
        cost = image_cost(self.model.likelihood_, image, 1)
        return Problem(*local_terms(self.model.prior_, image, cost), image.valid)

    def _part(self, values: NDArray[Any], box: Box, exposure: Exposure) -> Image:
        origin = tuple(span.start for span in box)
        try:
            image = as_image(values, channel_axis=0, spacing=self.model.spacing_, name=self.name)
        except ValueError:
            if not (found := _unusable(values)).any():
                raise
            where = tuple((np.argwhere(found)[0, 1:] + origin).tolist())
            raise ValueError(
                f"{self.name} holds NaN, infinity or a value beyond float32's range at {where}. "
                "To leave such pixels out, use masked_invalid from numpy.ma or dask.array.ma."
            ) from None
        return replace(image, cut_from=Whole(self.shape, origin, exposure))


def _unusable(values: NDArray[Any]) -> NDArray[np.bool_]:
    with np.errstate(over="ignore"):
        return ~np.isfinite(np.ma.filled(values, 0).astype(np.float32))
