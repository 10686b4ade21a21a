"""A small language for multi-scale features, which the compiled core runs in one call.

Writing `Recipe` calls only records them. One call for a whole image keeps Python, and its lock,
out of the hundred-odd steps, and lets planes share memory once they are used up.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from contourfit._core import filters
from contourfit._core import recipe as core
from contourfit.images.filters import BINOMIAL

Taps = tuple[float, ...]

_IDENTITY = (1.0,)
_SMOOTHING = (0.25, 0.5, 0.25)
_SLOPE = (-0.5, 0.0, 0.5)


@dataclass(frozen=True, eq=False)
class Plane:
    """The result of one step. Pixels at `level` are 2 ** level of the image's finest wide."""

    kind: int
    variant: int
    level: int
    sources: tuple[Plane, ...] = ()
    taps: tuple[Taps, ...] = ()


@dataclass(frozen=True)
class Recipe:
    """The steps that can be taken on images of one voxel shape."""

    #: For each axis, the level whose pixels are as wide as the image's are along it. Finer levels
    #: leave that axis alone, so features are about isotropic in physical space.
    native_levels: tuple[int, ...]

    def component(self, index: int) -> Plane:
        """One mixture of the image's channels."""
        return Plane(core.MIX, index, 0)

    def position(self, axis: int, level: int) -> Plane:
        """Where each pixel lies in the frame, from 0 to 1."""
        return Plane(core.POSITION, axis + self._missing_axes, level)

    def smooth(self, plane: Plane) -> Plane:
        return self._filter(plane, _SMOOTHING)

    def halve(self, plane: Plane, times: int = 1) -> Plane:
        for _ in range(times):
            plane = self._filter(plane, BINOMIAL, coarser=1)
        return plane

    def highest(self, plane: Plane, radius: int) -> Plane:
        return self._filter(plane, _IDENTITY * (2 * radius + 1), reduction=filters.MAXIMUM)

    def lowest(self, plane: Plane, radius: int) -> Plane:
        return self._filter(plane, _IDENTITY * (2 * radius + 1), reduction=filters.MINIMUM)

    def steepness(self, plane: Plane) -> Plane:
        """The length of the Sobel gradient."""
        axes = [axis for axis, native in enumerate(self.native_levels) if native <= plane.level]
        slopes = [self._filter(plane, _SMOOTHING, slope_axis=axis) for axis in axes]
        if len(slopes) == 1:
            slopes *= 2  # the hypotenuse still takes away the sign
        return reduce(lambda a, b: _formula(core.HYPOTENUSE, a, b), slopes)

    def distance(self, a: Plane, b: Plane) -> Plane:
        return _formula(core.DISTANCE, a, b)

    def product(self, a: Plane, b: Plane) -> Plane:
        return _formula(core.PRODUCT, a, b)

    def ratio(self, a: Plane, b: Plane) -> Plane:
        return _formula(core.RATIO, a, b)

    def probability(self, log_odds: Plane) -> Plane:
        return _formula(core.PROBABILITY, log_odds)

    def complement(self, plane: Plane) -> Plane:
        return _formula(core.COMPLEMENT, plane)

    def network(self, inputs: Sequence[Plane]) -> Plane:
        """The mean of the next stage's networks, at the finest level among the inputs.

        If an input is an earlier stage's output, it stands wherever it is sure.
        """
        verdict = next((k for k, plane in enumerate(inputs) if plane.kind == core.NETWORK), -1)
        return Plane(core.NETWORK, verdict, min(plane.level for plane in inputs), tuple(inputs))

    def halvings(self, level: int) -> tuple[int, ...]:
        """How often each axis has been halved at a level."""
        return tuple(max(0, level - native) for native in self.native_levels)

    def reach(self, plane: Plane) -> tuple[int, ...]:
        """How many pixels away along each axis the image can affect this plane."""
        reaches: dict[Plane, list[int]] = {}
        for step in _in_order(plane):
            reaches[step] = [0] * len(self.native_levels)
            for source in step.sources:
                for axis, halvings in enumerate(self.halvings(source.level)):
                    taps = step.taps[axis + self._missing_axes] if step.taps else _IDENTITY
                    interpolated = halvings > self.halvings(step.level)[axis]
                    own = (len(taps) // 2 + interpolated) << halvings
                    reaches[step][axis] = max(reaches[step][axis], reaches[source][axis] + own)
        return tuple(reaches[plane])

    def compile(self, output: Plane) -> core.Program:
        """Order the steps, and give each plane a slot that no live plane is using."""
        order = _in_order(output)
        last_reader = {source: step for step in order for source in step.sources}
        slots: dict[Plane, int] = {}
        slot_levels: list[int] = []
        vacant: defaultdict[int, list[int]] = defaultdict(list)
        for step in order:
            done = [source for source in dict.fromkeys(step.sources) if last_reader[source] is step]
            if step.kind == core.FORMULA and done:  # which reads only the pixel that it writes
                slots[step] = slots[done.pop(0)]
            elif vacant[step.level]:
                slots[step] = vacant[step.level].pop()
            else:
                slots[step] = len(slot_levels)
                slot_levels.append(step.level)
            for source in done:
                vacant[source.level].append(slots[source])
        return core.Program(
            [(s.kind, s.variant, slots[s], [slots[p] for p in s.sources], s.taps) for s in order],
            [(0,) * self._missing_axes + self.halvings(level) for level in slot_levels],
        )

    @property
    def _missing_axes(self) -> int:
        return 3 - len(self.native_levels)  # the core takes a 2-D image as one slice

    def _filter(
        self,
        plane: Plane,
        taps: Taps,
        *,
        reduction: int = filters.WEIGHTED_SUM,
        coarser: int = 0,
        slope_axis: int | None = None,
    ) -> Plane:
        axis_taps = [
            _IDENTITY if native > plane.level else _SLOPE if axis == slope_axis else taps
            for axis, native in enumerate(self.native_levels)
        ]
        all_taps = (*[_IDENTITY] * self._missing_axes, *axis_taps)
        return Plane(core.FILTER, reduction, plane.level + coarser, (plane,), all_taps)


def _formula(formula: int, *sources: Plane) -> Plane:
    return Plane(core.FORMULA, formula, sources[0].level, sources)


def _in_order(output: Plane) -> list[Plane]:
    """Every plane that `output` needs, each after its sources."""
    done: dict[Plane, None] = {}

    def visit(plane: Plane) -> None:
        if plane not in done:
            for source in plane.sources:
                visit(source)
            done[plane] = None

    visit(output)
    return list(done)
