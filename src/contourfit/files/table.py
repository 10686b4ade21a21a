"""The CSV table of objects."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from contourfit.files.names import printable
from contourfit.objects.measurements import Table

_ENCODING = "utf-8-sig"  # without the mark, Excel garbles accents and µ
_KEYS = ["file", "frame", "unit"]


def write_table(path: Path, file_name: str, unit: str, frames: Sequence[Table]) -> None:
    """Write the measurements of one image file. Frames and channels count from 1."""
    name = _as_text(file_name)
    with path.open("w", newline="", encoding=_ENCODING) as file:
        writer = csv.writer(file)
        writer.writerow(_KEYS + [_heading(column, "volume" in frames[0]) for column in frames[0]])
        for frame, table in enumerate(frames, 1):
            columns = [[f"{value:.9g}" for value in column.tolist()] for column in table.values()]
            writer.writerows([name, frame, unit, *row] for row in zip(*columns, strict=True))


def join_tables(path: Path, parts: Sequence[Path]) -> None:
    """Write the rows of all parts to one table, which has every column that any of them has."""
    headings = dict.fromkeys(_KEYS)
    for part in parts:
        with _rows(part) as rows:
            headings |= dict.fromkeys(rows.fieldnames or ())
    with path.open("w", newline="", encoding=_ENCODING) as file:
        writer = csv.DictWriter(file, list(headings))
        writer.writeheader()
        for part in parts:
            with _rows(part) as rows:
                writer.writerows(rows)


@contextmanager
def _rows(path: Path) -> Iterator[csv.DictReader[str]]:
    with path.open(newline="", encoding=_ENCODING) as file:
        yield csv.DictReader(file)


def _heading(column: str, volume: bool) -> str:
    """Spell out scikit-image's numbered columns: centroid_y, bbox_x_stop, intensity_mean_ch1."""
    name, _, number = column.partition("-")
    if not number:
        return name
    axes, index = "zyx" if volume else "yx", int(number)
    if name == "bbox":
        return f"bbox_{axes[index % len(axes)]}_{'start' if index < len(axes) else 'stop'}"
    return f"centroid_{axes[index]}" if name == "centroid" else f"{name}_ch{index + 1}"


def _as_text(name: str) -> str:
    """Keep a spreadsheet from running a name as a formula, even one that splits at semicolons."""
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", printable(name))
