"""One number of iterations for a large image, whether it is solved at once or in tiles.

One more batch of iterations still moves about 0.1% of the pixels, so the two agree only if they
stop together. Tiles cannot see the whole image's gap. Both therefore ask the same sample of it.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from contourfit._typing import Floats, Mask
from contourfit.images.image import Box
from contourfit.solver import Solution, solve

#: For each axis, some stretches along it. Together they make a grid of boxes.
Spans = tuple[tuple[slice, ...], ...]

NEVER_TILED = 1 << 22  #: pixels

_CROP_SIDE = {2: 256, 3: 48}
_SAMPLED_SHARE = 1 / 64
_FEWEST_SAMPLED, _MOST_SAMPLED = 1 << 19, 1 << 22  # pixels
_CAUTION = 0.7  # of the tolerance, so that the image has converged even if its sample was easy


class Problem(NamedTuple):
    """The plain problem on an image, or on a part of one."""

    cost: Floats
    weight: float | Floats
    valid: Mask | None

    def crop(self, box: Box) -> Problem:
        parts: list[Any] = [x[box].copy() if isinstance(x, np.ndarray) else x for x in self]
        return Problem(*parts)

    def solve(self, *, extra_weight: float = 0.0, **options: Any) -> Solution:
        weight = self.weight + extra_weight if extra_weight else self.weight
        return solve(self.cost, weight, valid=self.valid, **options)


def solve_paced(
    cost: Floats, weight: float | Floats, *, valid: Mask | None, **options: Any
) -> Solution:
    """Solve an image at once, for at least as long as its tiles would be solved."""
    problem = Problem(cost, weight, valid)
    return problem.solve(min_iter=pace_of(problem, **options), **options)


def pace_of(problem: Problem, **options: Any) -> int:
    """For how many iterations an image's tiles would be solved; 0 if it never has tiles."""
    if problem.cost.size <= NEVER_TILED:
        return 0
    sample = side_by_side([problem.crop(box) for box in product(*sample_spans(problem.cost.shape))])
    rule = {name: options[name] for name in ("spacing", "tol", "max_iter", "n_threads")}
    return iterations_for(sample, **rule)


def iterations_for(sample: Problem, *, tol: float, **options: Any) -> int:
    """How long to solve the image that this is a sample of; 0 if the sample does not tell."""
    solution = sample.solve(tol=_CAUTION * tol, **options)
    return solution.n_iter if solution.converged else 0


def sample_spans(shape: Sequence[int]) -> Spans:
    """Crops of one shape, spread evenly over an image."""
    sides = [min(_CROP_SIDE[len(shape)], size) for size in shape]
    pixels = min(max(_SAMPLED_SHARE * math.prod(shape), _FEWEST_SAMPLED), _MOST_SAMPLED)
    numbers = [1] * len(shape)
    while math.prod(numbers) * math.prod(sides) < pixels:
        axis = min(range(len(shape)), key=lambda a: (numbers[a] + 1) * sides[a] / shape[a])
        if (numbers[axis] + 1) * sides[axis] > shape[axis]:
            break
        numbers[axis] += 1
    spans = []
    for size, side, number in zip(shape, sides, numbers, strict=True):
        starts = (int((k + 0.5) * size / number - side / 2) for k in range(number))
        spans.append(tuple(slice(at, at + side) for at in starts))
    return tuple(spans)


def side_by_side(crops: Sequence[Problem]) -> Problem:
    """Stack crops into one problem, with a layer outside the region of interest after each."""
    shape = crops[0].cost.shape

    def stack(parts: Sequence[Any], dtype: type) -> NDArray[Any]:
        stacked: NDArray[Any] = np.zeros((len(parts), shape[0] + 1, *shape[1:]), dtype)
        for place, part in zip(stacked, parts, strict=True):
            place[:-1] = part
        return stacked.reshape(-1, *shape[1:])

    costs, weights, regions = zip(*crops, strict=True)
    uniform = all(np.ndim(weight) == 0 and weight == weights[0] for weight in weights)
    return Problem(
        stack(costs, np.float32),
        weights[0] if uniform else stack(weights, np.float32),
        stack([True if valid is None else valid for valid in regions], bool),
    )
