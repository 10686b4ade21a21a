"""Where tiles lie. Each is solved in a window that adds a margin, and keeps only its core."""

import math
from dataclasses import dataclass

from contourfit.images.image import Box
from contourfit.priors.pacing import Spans

Shape = tuple[int, ...]
Index = tuple[int, ...]

#: By dimension. A window takes about 60 bytes per pixel while it is solved.
WINDOW_PIXELS = {2: 5_400_000, 3: 10_000_000}


@dataclass(frozen=True)
class Grid:
    cores: Spans
    windows: Spans

    @classmethod
    def around(cls, cores: Spans, shape: Shape, margins: Shape, periods: Shape) -> Grid:
        """Add the margins, and start each window at a multiple of the periods."""
        windows = tuple(
            tuple(
                slice(max(core.start - margin, 0) // period * period, min(core.stop + margin, size))
                for core in along
            )
            for along, size, margin, period in zip(cores, shape, margins, periods, strict=True)
        )
        return cls(cores, windows)

    @property
    def counts(self) -> Shape:
        return tuple(map(len, self.cores))

    def boxes(self, index: Index) -> tuple[Box, Box]:
        """A tile's core and window."""
        core, window = (
            tuple(along[at] for along, at in zip(spans, index, strict=True))
            for spans in (self.cores, self.windows)
        )
        return core, window


def cover(shape: Shape, chunks: Shape, margins: Shape) -> Spans:
    """Cut an image into cores that are made of whole chunks, or are equal parts of one."""
    return tuple(
        tuple(slice(at, min(at + step, size)) for at in range(0, size, step))
        for size, step in zip(shape, _core_shape(shape, chunks, margins), strict=True)
    )


def lengths(spans: Spans) -> tuple[Shape, ...]:
    return tuple(tuple(span.stop - span.start for span in along) for along in spans)


def within(inner: Box, outer: Box, *, grown_by: int = 0) -> Box:
    """Where `inner` lies in an array that holds `outer`."""
    return tuple(
        slice(max(own.start - grown_by - frame.start, 0), own.stop + grown_by - frame.start)
        for own, frame in zip(inner, outer, strict=True)
    )


def _core_shape(shape: Shape, chunks: Shape, margins: Shape) -> list[int]:
    """Share out a window's pixels in proportion to the margins, which wastes least.

    Thin axes go first, since they may need less than their share.
    """
    core, pixels = list(shape), float(WINDOW_PIXELS[len(shape)])
    axes = sorted(range(len(shape)), key=lambda axis: shape[axis] / margins[axis])
    for done, axis in enumerate(axes):
        rest = [margins[other] for other in axes[done:]]
        window = margins[axis] * (pixels / math.prod(rest)) ** (1 / len(rest))
        if window < shape[axis]:
            most, chunk = max(int(window) - 2 * margins[axis], 2 * margins[axis]), chunks[axis]
            core[axis] = most // chunk * chunk or math.ceil(chunk / math.ceil(chunk / most))
        pixels /= min(core[axis] + 2 * margins[axis], shape[axis])
    return core
