"""The region method on images that are too large to solve at once, or that Dask holds.

`steps` says what is done to the tiles that `grid` lays out. `eager` runs those steps on threads,
and `lazy` hands them to Dask.
"""

import math
import sys
from typing import Any

from contourfit._core.threads import thread_count
from contourfit._typing import Output
from contourfit.images.collection import Batch, as_batch
from contourfit.images.image import as_real_array
from contourfit.region.estimator import ProbabilisticContour
from contourfit.tiling.eager import predict_in_tiles
from contourfit.tiling.steps import Steps

#: By dimension. Solving this many takes 2 to 4 GB; in 3-D, margins make tiles much slower.
MOST_PIXELS_AT_ONCE = {2: 1 << 25, 3: 1 << 26}


def is_lazy(values: object) -> bool:
    """Whether this is a Dask array. If it is, Dask has been imported already."""
    return isinstance(values, getattr(sys.modules.get("dask.array"), "Array", ()))


def predict(model: ProbabilisticContour, output: Output, images: Any) -> Any:
    """Return an output for each image: at once where possible, and lazily for Dask arrays."""
    if is_lazy(images):
        from contourfit.tiling.lazy import predict_array

        return predict_array(model, output, images)
    layout, n_threads = model._layout(), thread_count(model.n_threads)
    most_values = MOST_PIXELS_AT_ONCE[layout.ndim] * layout.n_channels

    def is_large(item: object) -> bool:
        return math.prod(getattr(item, "shape", ())) > most_values

    def of_one(item: Any, name: str) -> Any:
        if is_lazy(item):
            from contourfit.tiling.lazy import predict_image

            return predict_image(model, output, item, name)
        if is_large(item):
            array = as_real_array(item, name)
            return predict_in_tiles(Steps(model, output, array, name), array, n_threads)
        return model._predict_batch(output, Batch([item], bare=True, names=[name]), n_threads)

    batch = as_batch(images, layout.array_ndim)
    kinds = batch.items[:1] if batch.stacked else batch.items
    if not any(is_lazy(item) or is_large(item) for item in kinds):
        return model._predict_batch(output, batch, n_threads)
    results = batch.blank_results(layout, output)
    for index, item in enumerate(batch.items):
        results[index] = of_one(item, batch.name(index))
    if batch.bare:
        return results[0]
    # `dask.compute` looks inside a list, but not inside an array of objects.
    return list(results) if any(map(is_lazy, kinds)) else results
