"""Messages and progress bars. They go to standard error, and results to standard output."""

import sys
import warnings
from collections.abc import Callable, Sequence
from threading import Lock

import click
from sklearn.exceptions import ConvergenceWarning

from contourfit._core.batches import map_images
from contourfit._core.threads import thread_count
from contourfit.files.names import printable
from contourfit.files.reading import FileError


def notify(message: str) -> None:
    over_the_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
    click.echo(over_the_bar + printable(message), err=True)


def run_batch[Item, Result](
    label: str, work: Callable[[Item, int], Result], items: Sequence[Item], n_threads: int | None
) -> tuple[list[Result], list[str]]:
    """Call `work(item, threads)` on every item, and return the results and the failures.

    A file that fails is reported at once, and does not stop the others.
    """
    results, failures, lock = [], [], Lock()
    hidden = not sys.stderr.isatty()
    with click.progressbar(
        length=len(items), label=label, show_pos=True, file=sys.stderr, hidden=hidden
    ) as bar:

        def attempt(item: Item, threads: int) -> None:
            try:
                results.append(work(item, threads))
            except FileError as error:
                failures.append(str(error))
                notify(f"Failed: {error}")
            with lock:
                bar.update(1)

        # FileModel reports these itself, with the file's name.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            map_images(attempt, items, thread_count(n_threads))
    return results, sorted(failures)
