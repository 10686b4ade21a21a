"""`contourfit demo`: both methods on generated images."""

import time
from pathlib import Path
from typing import Any

import click
from matplotlib.figure import Figure

import contourfit as cf
from contourfit._atomic import atomic

_N_TRAINING = _N_TEST = 5


def run_demo(picture: Path) -> None:
    count = _N_TRAINING + _N_TEST
    guitars = [cf.datasets.guitar(256, random_state=seed) for seed in range(count)]
    cases: list[tuple[Any, str, Any, Any]] = [
        (cf.ProbabilisticContour(), "frayed nuclei", *cf.datasets.frayed_nuclei(count)),
        (cf.NonparametricSnake(), "guitars", [g.image for g in guitars], [g.mask for g in guitars]),
    ]
    figure = Figure((10, 5.3), layout="constrained")
    click.echo(f"Fitting on {_N_TRAINING} generated images, and testing on {_N_TEST} others.")
    for ax, (model, subject, images, masks) in zip(figure.subplots(1, 2), cases, strict=True):
        start = time.perf_counter()
        model.fit(images[:_N_TRAINING], masks[:_N_TRAINING])
        fitted = time.perf_counter()
        dice = model.score(images[_N_TRAINING:], masks[_N_TRAINING:])
        per_image = (time.perf_counter() - fitted) / _N_TEST
        title = f"{type(model).__name__} on {subject}: Dice {dice:.3f}"
        click.echo(f"{title}, fitted in {fitted - start:.1f} s, {1e3 * per_image:.0f} ms an image")
        cf.plot.outlines(images[-1], model.segment(images[-1]), ax=ax).set_title(title)
    with atomic(picture) as draft:
        figure.savefig(draft, dpi=120)
    click.echo(f"Wrote {picture}")
