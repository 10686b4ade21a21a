"""`contourfit evaluate`: scores against masks, and a report."""

from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from contourfit import metrics
from contourfit._atomic import atomic
from contourfit.cli.console import notify, run_batch
from contourfit.cli.model import FileModel
from contourfit.files.masks import read_pair
from contourfit.files.names import pair_files, printable
from contourfit.files.overlays import errors_jpeg
from contourfit.files.reading import ReadOptions, as_grey, blaming, mask_invalid
from contourfit.files.report import Score, summarise, write_report


def evaluate_files(
    model_path: Path,
    images: Path,
    masks: Path,
    output: Path,
    options: ReadOptions,
    *,
    scribbles: bool,
    n_threads: int | None,
) -> int:
    """Print the scores and write the report. Count the failures."""
    model = FileModel.load(model_path)

    def score_pair(pair: tuple[Path, Path], threads: int) -> list[Score]:
        path = pair[0]
        scan, mask = read_pair(
            *pair, options, scribbles=scribbles, stack=model.stack_meaning(options)
        )
        with blaming(path):
            results = model.segment(scan, path, options, threads)
            truths = map(_where_seen, mask.frames, scan.frames, strict=True)
            frames = zip(as_grey(scan).frames, truths, results, strict=True)
            return [
                Score(
                    f"{path.name}, frame {frame}" if "T" in scan.axes else path.name,
                    metrics.dice(truth, result.mask),
                    None if scribbles else metrics.object_score(truth, result.labels),
                    int(result.labels.max()),
                    errors_jpeg(mask_invalid(image), truth, result),
                )
                for frame, (image, truth, result) in enumerate(frames, 1)
                if truth.max() >= 0
            ]

    by_file, failures = run_batch(
        "Scoring", score_pair, pair_files(images, masks, notify), n_threads
    )
    scores = sorted((s for scores in by_file for s in scores), key=lambda s: (s.dice, s.name))
    if not scores:
        raise ValueError("no image could be scored")
    with atomic(output) as draft:
        write_report(draft, model_path.name, scores, failures)
    for score in scores:
        click.echo(f"{score.dice:.3f}  {printable(score.name)}")
    click.echo(summarise(scores))
    notify(f"The report is {output}")
    return len(failures)


def _where_seen(truth: NDArray[Any], image: NDArray[Any]) -> NDArray[Any]:
    """Unlabel the pixels that are outside the image, as the estimators' `score` does."""
    seen = np.isfinite(image).reshape(*truth.shape, -1).all(axis=-1)
    return np.where(seen, truth, np.int8(-1))
