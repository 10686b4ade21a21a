"""The local features that learned likelihoods see, and how an image is normalised for them.

Saved networks depend on the order and meaning of these features. A change here needs a new
version of the model format, which keeps this recipe for older files.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from contourfit._core.recipe import Program
from contourfit._typing import Floats, Labels, Mask
from contourfit.images.exposure import typical_scales
from contourfit.images.folds import Window
from contourfit.images.image import Image
from contourfit.images.recipe import Plane, Recipe
from contourfit.likelihoods.base import class_samples
from contourfit.likelihoods.channels import telling_components

_MAX_COMPONENTS = 8
#: Limits the coarsest level, and with it the margin that a tile needs, which is dear in 3-D.
_MAX_HALVINGS = {2: 14, 3: 9}
#: The context starts a level coarser for each of these radii, in pixels, that objects exceed.
_LARGE_RADII = (24, 96)
#: A network learns coarse features by heart unless the training set has this many such pixels.
_COARSEST_PIXELS = 1000
_LOW_QUANTILE = 0.35
_MAX_LEVEL = 7  # three for the largest objects, and four above that


class Inputs(NamedTuple):
    """What one network reads, by how each plane responds to the lighting."""

    brightness: list[Plane]  #: follow both a gain and an offset
    contrast: list[Plane]  #: follow a gain
    other: list[Plane]

    def planes(self) -> list[Plane]:
        return [*self.brightness, *self.contrast, *self.other]


class Design(NamedTuple):
    """A compiled recipe, with the inputs of each of its networks."""

    program: Program
    stages: list[Inputs]
    reach: tuple[int, ...]
    period: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Features:
    """The settings of the features, as learned from a training set."""

    native_levels: tuple[int, ...]  #: see `Recipe`
    coarse_level: int  #: where the context features start; follows the objects' size
    top_level: int  #: where they end; follows the amount of training data
    position: bool
    two_stages: bool
    typical_scales: NDArray[np.float64]  #: of the training images; see `Exposure`
    background_quantiles: tuple[float, ...]  #: where each channel's background is expected
    components: NDArray[np.float64]  #: (components, channels), scaled so that objects are near 1
    objects_may_be_zero: bool  #: in every channel; if not, such pixels may be padding

    @classmethod
    def learn(
        cls,
        windows: list[Window],
        masks: list[Mask],
        n_threads: int,
        *,
        position: bool,
        two_stages: bool,
    ) -> Features:
        """Suit the features to labelled windows, and to the size of the objects in `masks`."""
        images, labels = [w.image for w in windows], [w.labels for w in windows]
        finest = min(images[0].spacing)
        native_levels = tuple(round(math.log2(size / finest)) for size in images[0].spacing)
        typical = typical_scales([image.whole.exposure for image in images])
        quantiles = _background_quantiles(images, labels, n_threads)
        background, objects = class_samples(
            images,
            labels,
            n_threads,
            lambda x, values: (values - _offsets(x, quantiles)) / x.whole.exposure.gain(typical),
        )
        components = telling_components(background, objects, _MAX_COMPONENTS)
        unit = max(np.abs(components[0] @ values).mean() for values in (background, objects))
        radius = _object_radius(masks, images[0].spacing) / finest
        coarse = 1 + sum(radius >= large for large in _LARGE_RADII)
        top = min(max(int(supported_level(windows)), 4), coarse + 4)
        while sum(Recipe(native_levels).halvings(top)) > _MAX_HALVINGS[len(native_levels)]:
            top -= 1
        return cls(
            native_levels=native_levels,
            coarse_level=max(min(coarse, top - 3), 1),
            top_level=top,
            position=position,
            two_stages=two_stages,
            typical_scales=typical,
            background_quantiles=quantiles,
            components=components / (unit or 1),
            objects_may_be_zero=any(
                (~x.planes.any(axis=0) & (y > 0)).any() for x, y in zip(images, labels, strict=True)
            ),
        )

    @property
    def design(self) -> Design:
        return _design(
            self.native_levels,
            self.coarse_level,
            self.top_level,
            len(self.components),
            self.position,
            self.two_stages,
        )

    @property
    def objects_shine(self) -> bool:
        """Whether they are clearly brighter than their background, in every channel."""
        return max(self.background_quantiles) < _LOW_QUANTILE

    def gain(self, image: Image) -> float:
        return image.whole.exposure.gain(self.typical_scales)

    def run(
        self,
        image: Image,
        stages: Sequence[Floats],
        *,
        pixels: NDArray[np.intp] | None = None,
        n_threads: int = 1,
    ) -> Floats:
        """The last stage's output; or, given fewer stages, the next one's inputs at `pixels`."""
        whole, shape = image.whole, image.shape
        result = self.design.program.run(
            image.planes.reshape(-1, *(1, *shape)[-3:]),
            whole.exposure.level(self.background_quantiles),
            self.components,
            self.gain(image),
            (0, *whole.origin)[-3:],
            (1, *whole.shape)[-3:],
            stages,
            pixels,
            n_threads,
        )
        return result.reshape(shape) if pixels is None else result


def supported_level(windows: list[Window]) -> float:
    """The coarsest level at which the training set has enough pixels to learn from."""
    return math.log(sum(window.image.size for window in windows) / _COARSEST_PIXELS, 4)


def _offsets(image: Image, quantiles: tuple[float, ...]) -> NDArray[np.float64]:
    return np.array(image.whole.exposure.level(quantiles))[:, None]


def _background_quantiles(
    images: list[Image], labels: list[Labels], n_threads: int
) -> tuple[float, ...]:
    """Low for bright objects and high for dark ones, so that a crowded frame does not move it."""

    def ranks(image: Image, values: Floats) -> NDArray[np.float64]:
        levels = image.whole.exposure.levels
        return np.array([
            (np.searchsorted(row, v) + np.searchsorted(row, v, "right")) / (2 * len(row))
            for row, v in zip(levels, values[:, ::8], strict=True)
        ])  # fmt: skip

    background, objects = class_samples(images, labels, n_threads, ranks)
    brighter = objects.mean(axis=1) - background.mean(axis=1)  # 0.5 if objects always are
    return tuple(np.clip(0.5 - 0.7 * brighter, 0.1, 0.9).tolist())


def _object_radius(objects: list[Mask], spacing: tuple[float, ...]) -> float:
    """The radius of a ball with the objects' ratio of volume to surface."""
    crossings = sum(
        np.count_nonzero(np.diff(mask, axis=axis)) / size
        for mask in objects
        for axis, size in enumerate(spacing)
    )
    # Crossings along the axes overstate a round surface, by 1.27 in 2-D.
    return float(1.3 * len(spacing) * sum(map(np.count_nonzero, objects)) / (crossings or 1))


@lru_cache(maxsize=32)
def _design(
    native_levels: tuple[int, ...],
    coarse: int,
    top: int,
    n_components: int,
    position: bool,
    two_stages: bool,
) -> Design:
    if not (
        1 <= coarse < top <= _MAX_LEVEL and len(native_levels) in (2, 3) and min(native_levels) == 0
    ):
        raise ValueError("the model's feature levels are not ones that fit could have chosen")
    recipe = Recipe(native_levels)
    image, *colours = (recipe.component(index) for index in range(n_components))
    smooth = recipe.smooth(image)
    fine = Inputs([smooth, image], [recipe.steepness(image), *map(recipe.smooth, colours)], [])
    means = [image]
    for _ in range(top):
        means.append(recipe.halve(means[-1]))
    roughness = [recipe.distance(image, smooth), fine.contrast[0]]
    context = _context(recipe, means[coarse:], roughness, colours)
    if position:
        context.other.extend(recipe.position(axis, coarse) for axis in range(len(native_levels)))
    if two_stages:
        stages = [context, _refinement(recipe, recipe.network(context.planes()), means, fine)]
    else:
        stages = [Inputs(*(a + b for a, b in zip(fine, context, strict=True)))]
    output = recipe.network(stages[-1].planes())
    period = tuple(2**halvings for halvings in recipe.halvings(top))
    return Design(recipe.compile(output), stages, recipe.reach(output), period)


def _context(
    recipe: Recipe, means: list[Plane], roughness: list[Plane], colours: list[Plane]
) -> Inputs:
    """The surroundings of a pixel, at the scales of `means`."""
    first = means[0]
    smooth = recipe.smooth(first)
    inputs = Inputs([smooth], [], [])
    for step, mean in enumerate(means):
        inputs.brightness.extend([mean, recipe.highest(mean, 2), recipe.lowest(mean, 2)])
        # Closings and openings; wide ones only for large objects, which come with more data.
        for radius in [1] * (step in (1, 2)) + [2] * (step in (1, 2, 3) and first.level > 1):
            inputs.brightness.append(recipe.lowest(recipe.highest(mean, radius), radius))
            inputs.brightness.append(recipe.highest(recipe.lowest(mean, radius), radius))
        if step < 3:
            roughness = [recipe.halve(plane, mean.level - plane.level) for plane in roughness]
            inputs.contrast.extend([recipe.steepness(mean), *roughness])
        if step == 1:  # where a texture ends, which its mean blurs
            highest = recipe.highest(roughness[-1], 2)
            inputs.contrast.append(recipe.lowest(highest, 2))
            inputs.contrast.extend(f(roughness[-1], 1) for f in (recipe.lowest, recipe.highest))
        if step == 0:
            roughness.append(recipe.distance(first, smooth))
        if step in (0, 1, 3):
            colours = [recipe.halve(plane, mean.level - plane.level) for plane in colours]
            inputs.contrast.extend(colours)
    return inputs


def _refinement(recipe: Recipe, log_odds: Plane, means: list[Plane], fine: Inputs) -> Inputs:
    """Fine detail, the first stage's verdict, and the brightness that it finds each class has.

    Those local class means adapt the outline to each object's own contrast.
    """
    inputs = Inputs([*fine.brightness, *means[1 : log_odds.level + 1]], fine.contrast, [log_odds])
    share = recipe.probability(log_odds)
    sums = [
        (weight, recipe.product(weight, means[log_odds.level]))
        for weight in (share, recipe.complement(share))
    ]
    top = len(means) - 1
    for level in range(log_odds.level + 1, top + 1):
        sums = [(recipe.halve(weight), recipe.halve(total)) for weight, total in sums]
        if level < top:
            inputs.other.append(sums[0][0])
        if (top - level) in (0, 2):
            inputs.brightness.extend(recipe.ratio(total, weight) for weight, total in sums)
    return inputs
