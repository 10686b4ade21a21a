"""Running the snake's steps, and turning its curves into a `Segmentation`."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from contourfit._typing import Callback, Labels, Mask, Points, Spacing
from contourfit.images.image import BACKGROUND_SEED, Image
from contourfit.objects import find_contours, split_at_necks
from contourfit.objects.labels import components, renumber
from contourfit.objects.splitting import seeded_objects
from contourfit.segmentation import Segmentation
from contourfit.snake.curves import Curves
from contourfit.snake.edges import Edges
from contourfit.snake.evolution import evolve

DEFAULT_MAX_ITER = 500


@dataclass(eq=False, slots=True)
class Run:
    """One evolution of the snake, ready to go."""

    edges: Edges
    start: Curves | None = None
    fixed_ends: bool = False
    frame: Image | None = None  #: the image that the edges' own was cropped from
    seeds: Labels | None = None

    def history(self, max_iter: int = DEFAULT_MAX_ITER) -> list[Curves]:
        return [self._in_frame(curves) for curves, _ in islice(self._steps(), max_iter + 2)]

    def segmentation(self, max_iter: int, callback: Callback | None = None) -> Segmentation:
        """Take steps until they end, `max_iter` is reached or `callback` cancels."""
        for n_iter, (curves, final) in enumerate(self._steps()):
            if callback is not None and callback(1.0 if final else n_iter / (max_iter + 2)):
                return self._result(curves, n_iter=n_iter - final, converged=False)
            if final:
                return self._result(curves, n_iter=n_iter - 1, converged=True)
            if n_iter > max_iter:
                break
            last = curves
        from sklearn.exceptions import ConvergenceWarning  # slow to import, and rarely needed

        warnings.warn(
            f"the snake was still moving on {self.edges.image.name} after {max_iter} steps. "
            "Raise max_iter.",
            ConvergenceWarning,
            stacklevel=3,
        )
        return self._result(last, n_iter=max_iter, converged=False)

    def _steps(self) -> Iterator[tuple[Curves, bool]]:
        """The curves, and whether they are final."""
        steps = evolve(self.edges, self.start, fixed_ends=self.fixed_ends)
        try:
            while True:
                yield next(steps), False
        except StopIteration as end:
            yield end.value, True

    def _in_frame(self, curves: Curves) -> Curves:
        return curves.shifted(self.edges.image.whole.origin) if self.frame else curves

    def _result(self, curves: Curves, **progress: Any) -> Segmentation:
        """Fill the curves. Closed contours are traced from the filling, so they cannot cross."""
        image, curves = self.frame or self.edges.image, self._in_frame(curves)
        if not curves.closed:
            return Segmentation.from_open_curves(
                curves.to_list(),
                curves.owners,
                shape=image.shape,
                spacing=image.spacing,
                **progress,
            )
        mask, labels = curves.mask(image.shape), partial(curves.labels, image.shape)
        split = self.edges.split and self.start is None
        if self.seeds is not None:
            seeded = _obeying(self.seeds, labels(), image.spacing, split=split)
            mask, labels, split = seeded > 0, partial(np.asarray, seeded), False
        if image.valid is not None:
            mask &= image.valid
        number = (
            partial(split_at_necks, mask, image.spacing)
            if split
            else partial(_numbered, labels, image.valid)
        )
        return Segmentation(
            mask=mask,
            spacing=image.spacing,
            _labels=number,
            _contours=partial(_contours_along, curves),
            **progress,
        )


def _obeying(seeds: Labels, labels: Labels, spacing: Spacing, *, split: bool) -> Labels:
    """Paint the seeds in, and share an object that holds several values among them."""
    mask = ((labels > 0) & (seeds != BACKGROUND_SEED)) | (seeds > BACKGROUND_SEED)
    seeded = seeded_objects(components(mask), seeds, spacing)
    unseeded = split_at_necks(mask, spacing) if split else labels * mask
    return np.where(seeded > 0, seeded + unseeded.max(), unseeded)


def _numbered(labels: Callable[[], Labels], valid: Mask | None) -> Labels:
    return renumber(labels() if valid is None else labels() * valid)[0]


def _contours_along(curves: Curves, labels: Labels) -> tuple[list[Points], Labels]:
    return find_contours(labels, curves.signed_distance(np.greater(labels, 0)))
