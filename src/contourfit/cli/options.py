"""Arguments and options that several commands share."""

import math
from ast import literal_eval
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

INPUT = click.Path(exists=True, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)

model = click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path))
overwrite = click.option("--overwrite", is_flag=True, help="Replace earlier results.")
scribbles = click.option(
    "--scribbles",
    is_flag=True,
    help="The masks are partly painted: 0 unmarked, 1 background, 2 and up objects.",
)
threads = click.option(
    "--threads", type=click.IntRange(1), metavar="N", help="Cores to use.  [default: all]"
)


def parse_axes(text: str) -> str:
    axes = text.upper()
    if not (set("YX") <= set(axes) <= set("TZYXC") and len(set(axes)) == len(axes)):
        raise ValueError("give Y, X and any of T, Z and C, once each, such as ZYX")
    return axes


def parse_sizes(text: str) -> tuple[float, ...]:
    sizes = tuple(map(float, text.split(",")))
    if len(sizes) > 3 or not all(0 < size < math.inf for size in sizes):
        raise ValueError("give one to three positive sizes, such as 0.65 or 2,0.65")
    return sizes


def parse_setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError("write NAME=VALUE, such as likelihood=gaussian")
    try:
        return name, literal_eval(value)
    except ValueError, SyntaxError:
        return name, value


_READING = [
    click.option(
        "--channel",
        "channels",
        type=click.IntRange(1),
        multiple=True,
        metavar="N",
        help="Use this channel, counted from 1. Repeat it for several. A model remembers it.",
    ),
    click.option(
        "--axes",
        type=parse_axes,
        metavar="AXES",
        help="The images' axes, such as ZYX or TCYX, if the files omit or mistake them.",
    ),
    click.option(
        "--pixel-size",
        type=parse_sizes,
        metavar="SIZE",
        help="In micrometres, as XY, Z,XY or Z,Y,X, if the files omit or mistake it.",
    ),
    click.option(
        "--series",
        type=click.IntRange(1),
        metavar="N",
        help="Which image of a multi-series file to read, counted from 1.",
    ),
    click.option(
        "--rotate/--no-rotate",
        default=None,
        help="Turn photographs upright by their EXIF tag, or leave them as stored.",
    ),
]


def reading(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that make up a `ReadOptions`."""
    for option in reversed(_READING):
        command = option(command)
    return command
