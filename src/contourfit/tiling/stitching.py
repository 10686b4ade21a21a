"""Giving one label to an object that crosses tiles.

Whether two basins are one object depends on all that each has been joined to, however far that
reaches. So tiles only find the basins, which wait compressed while they are joined in one place.
"""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from contourfit._typing import Floats, Indices, Labels, Mask, Spacing
from contourfit.images.image import Box, Image
from contourfit.objects.labels import overlaps, run_lengths
from contourfit.objects.watershed import Watershed
from contourfit.region.instances import Splitter
from contourfit.region.instances.pieces import Pieces, height_map, tally
from contourfit.tiling.grid import Shape, within


@dataclass(frozen=True)
class Packed:
    """A label image as runs of equal values: a few bytes for each run."""

    shape: Shape
    data: bytes

    @classmethod
    def of(cls, labels: Labels) -> Packed:
        (values,), lengths = run_lengths(labels)
        return cls(labels.shape, zlib.compress(np.array([values, lengths], np.int32).tobytes(), 1))

    def unpack(self, numbers: Labels | None = None) -> Labels:
        """The labels, or what `numbers` holds at each of them."""
        values, lengths = np.frombuffer(zlib.decompress(self.data), np.int32).reshape(2, -1)
        values = values if numbers is None else numbers[values]
        return np.repeat(values, lengths).reshape(self.shape)


@dataclass(frozen=True)
class Summary:
    """What joining needs to know of one tile's basins. See `Watershed` and `Pieces`."""

    peaks: Floats
    pairs: Labels
    saddles: Floats
    sums: NDArray[np.float64]  #: over the core alone
    #: For each axis, the first and the last two layers: one inside the core, and one outside it.
    faces: list[tuple[Packed, Packed]]


def find_basins(
    splitter: Splitter, image: Image, mask: Mask, cost: Floats, core: Box, window: Box
) -> tuple[Packed, Summary]:
    """Return the basins on the core of a window, and their summary."""
    sound = _halfway(core, window)  # heights near the edge of the window are wrong
    part = within(sound, window)
    height = height_map(splitter.relief, image, mask, cost, 1)
    watershed = Watershed.of(height[part], mask[part], image.spacing)
    own, grown = within(core, sound), within(core, sound, grown_by=1)
    near = np.union1d(run_lengths(watershed.basins[grown])[0], [0])
    numbers = np.zeros(len(watershed.peaks), np.int32)
    numbers[near] = np.arange(len(near))
    basins = watershed.paint(numbers)
    pairs = numbers[watershed.pairs]
    origin = tuple(span.start for span in core)
    turned = (np.moveaxis(basins[grown], axis, 0) for axis in range(basins.ndim))
    return Packed.of(basins[own]), Summary(
        watershed.peaks[near],
        pairs[pairs.all(axis=1)],
        watershed.saddles[pairs.all(axis=1)],
        tally(basins[own], cost[within(core, window)], len(near) - 1, origin),
        [(Packed.of(layers[:2]), Packed.of(layers[-2:])) for layers in turned],
    )


def stitch(splitter: Splitter, spacing: Spacing, summaries: NDArray[Any]) -> NDArray[Any]:
    """For a grid of tiles, return the object that each of their basins belongs to."""
    count, basins = _match_basins(summaries)
    tiles = list(zip(summaries.flat, basins, strict=True))
    peaks, sums = np.zeros(count, np.float32), np.zeros((count, summaries.item(0).sums.shape[1]))
    for tile, own in tiles:
        np.maximum.at(peaks, own, tile.peaks)
        np.add.at(sums, own, tile.sums)
    pairs = np.concatenate([own[tile.pairs] for tile, own in tiles])
    saddles = np.concatenate([tile.saddles for tile, _ in tiles])
    order = np.argsort(-saddles, kind="stable")
    watershed = Watershed(np.empty(0, np.int32), peaks, pairs[order], saddles[order])
    pieces = Pieces(splitter.relief, spacing, watershed, sums)
    objects = splitter.without_debris(pieces, pieces.objects(splitter.neck_ratio))
    return np.fromiter((objects[own] for own in basins), object).reshape(summaries.shape)


def _halfway(core: Box, window: Box) -> Box:
    return tuple(
        slice((inner.start + outer.start) // 2, (inner.stop + outer.stop + 1) // 2)
        for inner, outer in zip(core, window, strict=True)
    )


def _match_basins(summaries: NDArray[Any]) -> tuple[int, list[Labels]]:
    """Count the whole image's basins, and say which of them each tile's are."""
    sizes = [len(tile.peaks) for tile in summaries.flat]
    firsts = np.cumsum(sizes) - sizes
    first_of = firsts.reshape(summaries.shape)
    links = [np.array([firsts, np.zeros_like(firsts)])]  # the background is basin 0 everywhere
    for index in np.ndindex(summaries.shape):
        for axis in np.flatnonzero(index).tolist():
            before = (*index[:axis], index[axis] - 1, *index[axis + 1 :])
            same = _same_basins(summaries.item(before), summaries.item(index), axis)
            links.append(same + np.array([[first_of[before]], [first_of[index]]]))
    ends = np.hstack(links)
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(sum(sizes),) * 2)
    count, basins = connected_components(graph, directed=False)
    return count, np.split(basins, firsts[1:])


def _same_basins(first: Summary, second: Summary, axis: int) -> Indices:
    """Pair the numbers that two tiles, in this order along an axis, gave to the same pixels.

    Disputed pixels must not join touching objects. So most of the smaller must be shared, and
    where a tile has two touching basins for one of the other's, its saddle is left to decide.
    """
    table = overlaps(first.faces[axis][1].unpack(), second.faces[axis][0].unpack()).tocoo()
    smaller = np.minimum(table.sum(axis=1)[table.row], table.sum(axis=0)[table.col])
    same = (table.row > 0) & (table.col > 0) & (2 * table.data > smaller)
    links = np.array([table.row, table.col], np.intp)[:, same]
    before, after = links = links[:, np.argsort(-table.data[same], kind="stable")]
    disputed = _beside_a_larger(before, after, first) | _beside_a_larger(after, before, second)
    return links[:, ~disputed]


def _beside_a_larger(own: Indices, others: Indices, tile: Summary) -> Mask:
    """Mark the links, largest first, whose own basin touches that of the other's first link."""
    _, firsts, groups = np.unique(others, return_index=True, return_inverse=True)
    largest, count = own[firsts][groups], len(tile.peaks)
    touching = tile.pairs.astype(np.intp) @ [[count, 1], [1, count]]
    return np.isin(own * count + largest, touching)
