"""The evaluation report: one HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from statistics import fmean

from contourfit.files.names import printable

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>contourfit evaluation</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 1200px; margin: auto; padding: 1em;
       overflow-wrap: anywhere; }
table { border-collapse: collapse; }
th, td { padding: .2em .8em; border-bottom: 1px solid #ccc; text-align: right; }
th, td + td { overflow-wrap: normal; }
:is(th, td):first-child { text-align: left; }
img { max-width: 100%; }
h2 { margin: 1.5em 0 0; font-size: 1.15em; }
.failed { color: #b00020; }
</style>
<h1>contourfit evaluation</h1>
"""


@dataclass(frozen=True)
class Score:
    """How one image, or one frame of it, compares with its mask."""

    name: str
    dice: float
    #: None for scribbles, which do not outline objects.
    objects: float | None
    n_found: int
    picture: bytes  #: a JPEG file


def summarise(scores: Sequence[Score]) -> str:
    summary = f"Mean Dice {fmean(score.dice for score in scores):.3f}"
    if objects := [score.objects for score in scores if score.objects is not None]:
        summary += f", mean object score {fmean(objects):.3f}"
    return f"{summary}, on {len(scores)} image{'s' * (len(scores) != 1)}."


def write_report(path: Path, model: str, scores: Sequence[Score], failures: Sequence[str]) -> None:
    """Write a table of the scores and a picture of each, in the order given."""
    lines = [
        _HEAD,
        f"<p>Model {_text(model)}. <strong>{summarise(scores)}</strong> The worst come first.</p>",
        "<p>Dice is the overlap of found and true foreground. The object score also asks that "
        "each object is found separately and outlined closely. Both run from 0 to 1.</p>",
        *(f'<p class="failed">Not scored: {_text(failure)}</p>' for failure in failures),
        "<table><tr><th>Image<th>Dice<th>Object score<th>Objects found",
    ]
    for number, score in enumerate(scores):
        objects = "" if score.objects is None else f"{score.objects:.3f}"
        lines.append(
            f'<tr><td><a href="#image-{number}">{_text(score.name)}</a>'
            f"<td>{score.dice:.3f}<td>{objects}<td>{score.n_found}"
        )
    lines.append("</table>")
    for number, score in enumerate(scores):
        lines.append(
            f'<h2 id="image-{number}">{_text(score.name)}: Dice {score.dice:.3f}</h2>'
            '<img alt="Left, the outlines found. Right, missed and extra pixels." '
            f'src="data:image/jpeg;base64,{b64encode(score.picture).decode()}">'
        )
    path.write_text("\n".join(lines), encoding="utf-8")


def _text(value: str) -> str:
    return escape(printable(value))
