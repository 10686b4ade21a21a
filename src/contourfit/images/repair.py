"""Replacing pixels that would mislead a filter: hot pixels, and those outside the region."""

from dataclasses import replace
from itertools import product

import numpy as np

from contourfit._core.blocks import in_blocks
from contourfit._core.memory import empty
from contourfit.images.distance import nearest_background
from contourfit.images.image import Image


def fill_outside(image: Image, n_threads: int = 1) -> Image:
    """Repeat the region's rim outwards, as filters do with the frame."""
    if image.valid is None or image.valid.all() or not image.valid.any():
        return image
    nearest = nearest_background(~image.valid, (1.0,) * image.ndim, n_threads)
    planes = empty(image.planes.shape, np.float32)

    def fill(rows: slice) -> None:
        for plane, out in zip(image.planes, planes, strict=True):
            plane.take(nearest[rows], out=out[rows], mode="clip")

    in_blocks(fill, image.shape, n_threads)
    return replace(image, planes=planes, cut_from=image.whole)


def remove_spikes(image: Image, heights: list[float], gain: float = 1.0) -> Image:
    """Level pixels that are `gain` times a channel's height above, or below, all neighbours."""
    planes = image.planes
    levels = image.whole.exposure.levels
    for channel, usual_height in enumerate(heights):
        plane, height = image.planes[channel], gain * usual_height
        median = levels.item(channel, levels.shape[1] // 2)
        low, high = image.ranges()[channel]
        if height <= 0 or max(high - median, median - low) < height:
            continue
        outlying = (plane > np.float64(median + height)) | (plane < np.float64(median - height))
        spikes = np.array(np.unravel_index(np.flatnonzero(outlying), plane.shape))
        totals, counts = np.zeros((2, spikes.shape[1]))
        for offset in filter(any, product((-1, 0, 1), repeat=image.ndim)):
            at = spikes + np.array(offset)[:, None]
            within = np.clip(at, 0, np.array(plane.shape)[:, None] - 1)
            present = (at == within).all(axis=0)
            if image.valid is not None:
                present &= image.valid[*within]
            values, neighbours = plane[*spikes].astype(float), plane[*within]
            keep = ~present | ((values - neighbours) * np.sign(values - median) > height)
            totals, counts = (totals + present * neighbours)[keep], (counts + present)[keep]
            spikes = spikes[:, keep]
        if counts.any():
            planes = planes.copy() if planes is image.planes else planes
            planes[channel, *spikes[:, counts > 0]] = totals[counts > 0] / counts[counts > 0]
    return image if planes is image.planes else replace(image, planes=planes)
