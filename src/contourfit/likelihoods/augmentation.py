"""Variations of the training data, which teach a network what five images cannot."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from contourfit._core.threads import map_zipped, once
from contourfit._typing import Floats, Reals
from contourfit.images import filters
from contourfit.images.exposure import Exposure, measure_exposure
from contourfit.images.folds import Window
from contourfit.images.image import Image
from contourfit.images.sampling import choose_boxes
from contourfit.likelihoods.features import Features, Inputs

#: Each variation's share of the samples. More would cost accuracy on images like the training set.
_STRAY_SHARE, _NOISE_SHARE, _GLOW_SHARE, _TINT_SHARE = 0.05, 0.04, 0.1, 0.1
_CROP_PIXELS = 1 << 17  # enough of each window for the variations that are local

_GAIN_SPREAD, _OFFSET_SPREAD = 0.3, 0.03  # of the gain's log; in units of the objects' contrast
#: Noise on the coarsest features that the data supports, in their own spread, doubling with each
#: level. Coarse features take few independent values, which a network would learn by heart.
_COARSE_NOISE = 0.3
#: Stray light is this many times as uneven as the training images' backgrounds, within limits in
#: units of the objects' contrast. More than the data calls for would cost the insides of objects
#: larger than any in training, which a network cannot tell from haze.
_STRAY_FACTOR, _STRAY_LIMITS = 8.0, (0.5, 2.0)
_STRAY_WAVELENGTHS = (16, 36)  # in the coarsest features' pixels
_NOISE_LIMITS = (0.05, 0.4)  # in units of the objects' contrast
_GLOW, _GLOW_WIDTH = 0.6, 3.0  # the share of the light that is scattered; in the context's pixels
_TINT_SPREAD, _TINT_WIDTH = 0.35, 6.0  # of each channel's log gain; in the context's pixels

Noise = Callable[[], Floats]


def vary_windows(
    windows: list[Window], features: Features, rng: np.random.Generator, n_threads: int
) -> list[tuple[Callable[[], Window], float]]:
    """Makers of the windows and of varied copies, each with its share of the samples.

    Any thread may call them, and `rng` is still drawn from in one order. All images weigh the
    same, as they do in mean Dice.
    """

    def survey(window: Window) -> tuple[Floats, Window]:
        # A part with nothing labelled is never offered, and the first has many objects.
        _, box = choose_boxes([window.labels], box_pixels=_CROP_PIXELS, budget=1)[0]
        return _background_levels(window, features), window.crop(box)

    of_each, parts = zip(*map_zipped(survey, windows, n_threads=n_threads), strict=True)
    levels = np.concatenate(of_each)
    height = np.clip(_STRAY_FACTOR * levels.std() if len(levels) else 0, *_STRAY_LIMITS)
    strengths = rng.permutation(np.geomspace(*_NOISE_LIMITS[::-1], len(parts)))
    phases = rng.random((len(windows), windows[0].image.ndim, 2))
    noises = _noises([part.image.planes.shape for part in parts * 2], rng)

    def makers(vary: Callable[..., Window], *columns: Iterable[Any]) -> list[Callable[[], Window]]:
        return [partial(vary, features, *row) for row in zip(*columns, strict=True)]

    copies = [
        (_STRAY_SHARE, makers(_add_waves, windows, [height] * len(windows), phases)),
        (_NOISE_SHARE, makers(_add_noise, parts, strengths, noises[: len(parts)])),
    ]
    if features.objects_shine:
        copies.append((_GLOW_SHARE, makers(_add_glow, parts)))
    if windows[0].image.n_channels > 1:
        copies.append((_TINT_SHARE, makers(_tint, parts, noises[len(parts) :])))
    unchanged = 1 - sum(share for share, _ in copies), makers(lambda _, window: window, windows)
    return [(maker, share / len(group)) for share, group in [unchanged, *copies] for maker in group]


def vary_samples(
    samples: Floats, inputs: Inputs, supported_level: float, rng: np.random.Generator
) -> None:
    """Give each row of features its own exposure, and blur the coarse ones, in place."""
    gains, offsets = rng.standard_normal((2, len(samples), 1), np.float32)
    samples[:, : len(inputs.brightness) + len(inputs.contrast)] *= np.exp(_GAIN_SPREAD * gains)
    levels = np.array([plane.level for plane in inputs.planes()], np.float32)
    # Brightness counts by its differences from the first, which are far smaller than itself.
    spreads = samples[::16].copy()
    spreads[:, 1 : len(inputs.brightness)] -= spreads[:, :1]
    noise = rng.random(samples.shape, np.float32) - np.float32(0.5)
    noise *= (
        spreads.std(axis=0)
        * 2 ** (levels - min(float(levels.max()), supported_level))
        * (_COARSE_NOISE * 12**0.5)  # a uniform variable of unit range has a variance of 1 / 12
    )
    noise[:, : len(inputs.brightness)] += _OFFSET_SPREAD * offsets
    samples += noise


def _noises(shapes: list[tuple[int, ...]], rng: np.random.Generator) -> list[Noise]:
    """Each is drawn when it is first needed, but always after those before it."""

    def draw(earlier: list[Noise], shape: tuple[int, ...]) -> Floats:
        for noise in earlier:
            noise()
        return rng.standard_normal(shape, np.float32)

    noises: list[Noise] = []
    for shape in shapes:
        noises.append(once(draw, noises[-1:], shape))
    return noises


def _background_levels(window: Window, features: Features) -> Floats:
    """Local means of the labelled background, about the image's own, in units of the contrast."""
    weights = (window.labels == 0).astype(np.float32)
    mixture = (features.components[0] / features.gain(window.image)).astype(np.float32)
    sums = np.einsum("c,c...->...", mixture, window.image.planes) * weights
    for _ in range(4):
        sums, weights = filters.halve(sums), filters.halve(weights)
    covered = weights > 0.5 * weights.max()
    levels = sums[covered] / weights[covered]
    return levels - np.median(levels) if len(levels) else levels


def _add_waves(features: Features, window: Window, height: float, draws: Reals) -> Window:
    """Long waves of background, as haze and uneven lamps leave. Each axis has two draws."""
    image, (shortest, longest) = window.image, _STRAY_WAVELENGTHS
    waves = np.zeros((1,) * image.ndim, np.float32)
    axes = zip(np.indices(image.shape, sparse=True), image.spacing, draws, strict=True)
    for indices, size, (stretch, shift) in axes:
        length = shortest + (longest - shortest) * stretch
        phases = (
            indices * size / (length * 2**features.top_level * min(image.spacing)) + shift
        ) % 1
        # Triangular, since a flat crest would look just like the inside of a large object.
        waves = waves + (4 * np.abs(phases - 0.5) - 1).astype(np.float32)
    heights = _contrast(image, features) * np.float32(height / image.ndim)
    return _with_planes(window, image.planes + heights * waves)


def _add_noise(features: Features, window: Window, level: float, noise: Noise) -> Window:
    """Without this a network learns that whatever is rough is object."""
    image = window.image
    planes = image.planes + _contrast(image, features) * (noise() * np.float32(level))
    return _with_planes(window, planes, measure_exposure(planes, image.valid))


def _add_glow(features: Features, window: Window) -> Window:
    """Scattered light, which brightens the gaps between crowded objects."""
    image = window.image
    glow = _blurred(image.planes, _GLOW_WIDTH, image, features)
    planes = image.planes + np.float32(_GLOW) * (glow - image.planes)
    return _with_planes(window, planes, measure_exposure(planes, image.valid))


def _tint(features: Features, window: Window, noise: Noise) -> Window:
    """Patches in which the objects have another colour, as another stain would give them."""
    image = window.image
    patches = _blurred(noise(), _TINT_WIDTH, image, features)
    patches -= patches.mean(axis=0)
    gains = np.exp(patches * (_TINT_SPREAD / (patches.std() or 1)))
    level = _per_channel(image.whole.exposure.level(features.background_quantiles), image)
    return _with_planes(window, level + gains * (image.planes - level), image.whole.exposure)


def _with_planes(window: Window, planes: Floats, exposure: Exposure | None = None) -> Window:
    """By default the background's level moves with the planes, and the gain stays."""
    whole = window.image.whole
    if exposure is None:
        levels = measure_exposure(planes, window.image.valid).levels
        exposure = whole.exposure._replace(levels=levels)
    image = replace(window.image, planes=planes, cut_from=whole._replace(exposure=exposure))
    return replace(window, image=image)


def _contrast(image: Image, features: Features) -> Floats:
    """How far each channel differs between the objects and the background."""
    return _per_channel(np.linalg.pinv(features.components)[:, 0] * features.gain(image), image)


def _per_channel(values: ArrayLike, image: Image) -> Floats:
    return np.asarray(values, np.float32).reshape(-1, *(1,) * image.ndim)


def _blurred(planes: Floats, width: float, image: Image, features: Features) -> Floats:
    sigma = width * 2**features.coarse_level * min(image.spacing)
    return np.array([filters.gaussian(p, [sigma / size for size in image.spacing]) for p in planes])
