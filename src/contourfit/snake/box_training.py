"""Training the networks that read a box along rays."""

from collections.abc import Sequence

import numpy as np

from contourfit._core import rays
from contourfit._core.threads import map_threads
from contourfit._typing import Floats, Reals
from contourfit.likelihoods.channels import telling_components
from contourfit.likelihoods.network import train_network
from contourfit.snake.boxes import BoxEdgeMap
from contourfit.snake.views import (
    TYPICAL_MARGIN,
    Instance,
    Scenes,
    Subject,
    draw_scenes,
)

_N_STAGES = 4
_N_BATCHES, _BATCH = 40, 16  # scenes
_N_SAMPLES = 100_000
_N_NETWORKS, _N_STEPS, _DECAY = 2, 8000, 0.02
_MAX_SUBJECTS = 256
_MAX_COMPONENTS = 3
_STIFFNESSES = (1.0, 3.0, 10.0, 30.0, 100.0)
_MOST_DISTORTION = 0.006  # of the radius
_JITTER = 0.04
_SIZE_NOISE, _SIDE_NOISE = 0.2, 0.1  # in the log of both sides of a box, and of each


def fit_boxes(
    instances: Sequence[Instance], margins: Reals | None, seed: int, n_threads: int
) -> BoxEdgeMap:
    """Train on redrawn boxes with `margins` like those given, or of any looseness."""
    chosen = np.random.default_rng(seed).permutation(len(instances))[:_MAX_SUBJECTS].tolist()
    mixing = _mixing([instances[i] for i in chosen])
    subjects = map_threads(lambda i, _: Subject.of(instances[i], mixing), chosen, n_threads)
    rngs = np.random.default_rng(seed).spawn(_N_BATCHES)
    batches = map_threads(
        lambda rng, _: draw_scenes(subjects, margins, _BATCH, rng), rngs, n_threads
    )
    curves = [rays.FIRST_GUESS.repeat(_BATCH, axis=0)] * _N_BATCHES
    stages, stiffness = [], _stiffness(subjects)
    for stage in range(_N_STAGES):
        networks, curves = _fit_stage(batches, curves, stiffness, rngs, stage == 0, n_threads)
        stages.append(networks)
    sizes = np.concatenate([batch.log_sides for batch in batches]).mean(axis=1)
    return BoxEdgeMap(
        mixing,
        np.array(stages),
        stiffness,
        (float(sizes.min()), float(sizes.max())),
        TYPICAL_MARGIN if margins is None else float(np.median(margins)),
        margins is not None,
    )


def _fit_stage(
    batches: list[Scenes],
    starts: list[Floats],
    stiffness: float,
    rngs: list[np.random.Generator],
    first: bool,
    n_threads: int,
) -> tuple[Floats, list[Floats]]:
    """Return a stage's networks, and the curves that it leaves."""
    # Most samples lie near the curve, where the outline is decided.
    chances = np.exp(-0.5 * ((rays.RADII[:, None] - 1) / (0.6 if first else 0.3)) ** 2) + 0.1
    chances *= _N_SAMPLES / (_N_BATCHES * _BATCH * rays.N_RAYS * chances.sum())

    def look(index: int, _: int) -> tuple[Floats, Floats, Floats]:
        scenes, curves, rng = batches[index], rays.evened(starts[index]), rngs[index]
        if not first:  # new images will be outlined less well than these
            centres = curves.mean(axis=2, keepdims=True)
            warps = _JITTER * rng.standard_normal((_BATCH, 2, 3), np.float32)
            curves += warps[..., :2] @ (curves - centres) + warps[..., 2:] / 2
        noise = rng.normal(0, _SIZE_NOISE, (_BATCH, 1)) + rng.normal(0, _SIDE_NOISE, (_BATCH, 2))
        log_sides = scenes.log_sides + noise.astype(np.float32)
        inputs, targets = rays.examples(scenes.views, scenes.masks, curves, log_sides)
        box, radius, ray = np.nonzero(rng.random(targets.shape) < chances)
        return curves, inputs[box, :, radius, ray], targets[box, radius, ray]

    looks = map_threads(look, range(_N_BATCHES), n_threads)
    curves, samples, targets = zip(*looks, strict=True)
    table, wanted = np.concatenate(samples), np.concatenate(targets)
    weights = np.ones(len(table), np.float32)
    networks = np.array(
        map_threads(
            lambda rng, _: train_network(
                table, wanted, weights, n_steps=_N_STEPS, rng=rng, decay=_DECAY
            ),
            rngs[:_N_NETWORKS],
            n_threads,
        )
    )

    def move(index: int, _: int) -> Floats:
        views, _masks, log_sides = batches[index]
        return rays.advanced(networks, views, curves[index], log_sides, stiffness)

    return networks, map_threads(move, range(_N_BATCHES), n_threads)


def _stiffness(subjects: Sequence[Subject]) -> float:
    polygons = (np.ascontiguousarray([s.outline.T], np.float32) for s in subjects)
    outlines = np.concatenate([rays.evened(polygon) for polygon in polygons])
    outlines -= outlines.mean(axis=2, keepdims=True)
    radii = np.linalg.norm(outlines, axis=1)
    for stiffness in reversed(_STIFFNESSES):
        smooth = np.linalg.norm(rays.smoothed(outlines, stiffness), axis=1)
        if np.mean(np.abs(smooth - radii) / radii.mean(axis=1, keepdims=True)) < _MOST_DISTORTION:
            break
    return stiffness


def _mixing(instances: Sequence[Instance]) -> Reals:
    """Mixtures of the channels, of which the first tells objects from their surroundings best."""
    around: list[Reals] = []
    within: list[Reals] = []
    for instance in instances:
        box = instance.box(0.3)
        values, inside = instance.image.planes[:, *box], instance.labels[box] == instance.value
        centred = values - values.mean(axis=(1, 2), keepdims=True, dtype=np.float64)
        for samples, members in ((around, ~inside | inside.all()), (within, inside)):
            samples.append(centred[:, members][:, np.arange(256) * members.sum() // 256])
    mixing = telling_components(np.hstack(around), np.hstack(within), _MAX_COMPONENTS)
    return mixing / np.abs(mixing).max()
