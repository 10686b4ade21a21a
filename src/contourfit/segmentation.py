"""The result that both methods return."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from contourfit._typing import Floats, Labels, Mask, Points, Spacing
from contourfit.objects import find_contours, split_at_necks
from contourfit.objects.measurements import Table, measure
from contourfit.solver import Solution


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Segmentation:
    """Everything known about one segmented image.

    `labels` and `contours` are computed when first read.

    Attributes
    ----------
    mask : ndarray of bool
        The foreground.
    n_iter : int
        The number of iterations that ran.
    converged : bool
        False if the iterations ran out or were cancelled.
    spacing : tuple of float
        The size of a pixel along each axis.
    field : ndarray of float32 or None
        The region method's relaxed solution, between 0 and 1.
    energy, gap : float or None
        The energy of `field`, and a bound on how far that is above the minimum.
    """

    mask: Mask
    n_iter: int
    converged: bool
    spacing: Spacing
    field: Floats | None = None
    energy: float | None = None
    gap: float | None = None
    _labels: Labels | Callable[[], Labels]
    _contours: tuple[list[Points], Labels] | Callable[[Labels], tuple[list[Points], Labels]]

    @classmethod
    def from_solution(
        cls,
        solution: Solution,
        cost: Floats | None,
        spacing: Spacing,
        split: Callable[[], Labels] | None = None,
        **fields: Any,
    ) -> Self:
        """Build a result whose contours lie where `cost` changes sign.

        `split` returns the labels; by default the mask is split at clear necks. Both it and
        `cost` are used later, so they must not refer to memory that may change meanwhile.
        `fields` are those that a subclass adds.
        """
        return cls(
            mask=solution.mask,
            n_iter=solution.n_iter,
            converged=solution.converged,
            spacing=spacing,
            field=solution.field,
            energy=solution.energy,
            gap=solution.gap,
            _labels=split or partial(split_at_necks, solution.mask, spacing),
            _contours=partial(find_contours, cost=cost),
            **fields,
        )

    @classmethod
    def from_open_curves(
        cls,
        curves: list[Points],
        owners: Labels,
        *,
        shape: tuple[int, ...],
        spacing: Spacing,
        n_iter: int,
        converged: bool,
    ) -> Self:
        """Build a result whose contours enclose nothing."""
        return cls(
            mask=np.zeros(shape, np.bool_),
            n_iter=n_iter,
            converged=converged,
            spacing=spacing,
            _labels=np.zeros(shape, np.int32),
            _contours=(curves, owners),
        )

    @property
    def labels(self) -> Labels:
        """One integer per object, counted from 1, and 0 for background and debris."""
        if callable(labels := self._labels):
            object.__setattr__(self, "_labels", labels := labels())
        return labels

    @property
    def contours(self) -> list[Points]:
        """Closed sub-pixel outlines, as (n, 2) arrays of (row, column). 2-D only."""
        return self._outlines[0]

    @property
    def contour_labels(self) -> Labels:
        """The object that each contour belongs to."""
        return self._outlines[1]

    def measure(
        self,
        image: ArrayLike | None = None,
        *,
        channel_axis: int | None = None,
        properties: Sequence[str] = (),
    ) -> Table:
        """Return a table with a row for each object; see `contourfit.objects.measure`."""
        return measure(
            self.labels,
            image,
            spacing=self.spacing,
            channel_axis=channel_axis,
            properties=properties,
            outlines=self._outlines if self.mask.ndim == 2 else None,
        )

    @property
    def _outlines(self) -> tuple[list[Points], Labels]:
        if callable(outlines := self._contours):
            object.__setattr__(self, "_contours", outlines := outlines(self.labels))
        return outlines

    def __repr__(self) -> str:
        return (
            f"Segmentation(shape={self.mask.shape}, foreground={self.mask.mean():.1%}, "
            f"n_iter={self.n_iter}, converged={self.converged})"
        )
