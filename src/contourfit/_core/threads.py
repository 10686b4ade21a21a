"""How many threads to use, and how to share items among them."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from numbers import Integral
from threading import Lock, Thread
from typing import Any

from contourfit._core.blocks import on_core_threads
from contourfit._core.runtime import openmp_threads, stop_holding_gil

_IMPORTING_PROCESS = os.getpid()


@cache
def _usable_cores() -> int:
    from joblib import cpu_count  # knows container quotas, but is slow to import

    return int(cpu_count())


def thread_count(n_threads: int | None) -> int:
    """Turn a user's `n_threads` into the number of threads to run.

    None and -1 mean every usable core, within `OMP_NUM_THREADS` and threadpoolctl limits.
    """
    if n_threads is not None and not (
        isinstance(n_threads, Integral) and (n_threads > 0 or n_threads == -1)
    ):
        raise ValueError(f"n_threads must be a positive integer, -1 or None, not {n_threads!r}")
    if os.getpid() != _IMPORTING_PROCESS:
        return 1  # a forked child hangs in libgomp once its parent has used it
    if n_threads is None or n_threads == -1:
        n_threads = openmp_threads() or _usable_cores()
    return min(int(n_threads), _usable_cores())


def map_threads[Item, Result](
    function: Callable[[Item, int], Result],
    items: Sequence[Item],
    n_threads: int,
    *,
    detached: bool = False,
) -> list[Result]:
    """Return `function(item, threads)` for each item, in order.

    Whole items are shared out, since that needs no synchronisation. Where there are few, or few
    are left over, each gets several of the threads.

    Items that may take long, or run users' code, must be `detached` from OpenMP's threads. Ctrl-C
    has to wait for these threads, and scikit-learn's neighbour searches give garbage on them.
    """
    left_over = len(items) % n_threads
    parts = [items]
    if len(items) > n_threads and 0 < 2 * left_over <= n_threads:
        parts = [items[:-left_over], items[-left_over:]]
    return [
        result
        for part in parts
        for result in _map_in_order(function, part, n_threads, detached=detached)
    ]


def _map_in_order[Item, Result](
    function: Callable[[Item, int], Result],
    items: Sequence[Item],
    n_threads: int,
    *,
    detached: bool = False,
) -> list[Result]:
    """Each thread takes the next item whenever it is free."""
    n_workers = min(n_threads, len(items))
    if n_workers <= 1:
        return [function(item, n_threads) for item in items]
    # The caller works too. Waking it for each result would cost as much as a small image does.
    pending, threads_each = deque(enumerate(items)), n_threads // n_workers
    results: dict[int, Result] = {}
    errors: dict[int, Exception] = {}

    def work() -> None:
        index = -1  # a signal's handler can raise before the first item
        try:
            for index, item in _taken_from(pending):
                results[index] = function(item, threads_each)
        except Exception as error:
            errors[index] = error
        finally:
            pending.clear()  # after an error or Ctrl-C, no other item begins
            stop_holding_gil()

    # OpenMP's threads start far sooner, and would spin on the cores that new ones need. But they
    # have no threads of their own.
    if detached or threads_each > 1 or not openmp_threads():
        _on_new_threads(work, n_workers, pending.clear)
    else:
        on_core_threads(work, n_workers)
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(items))]


def map_zipped[Result](
    function: Callable[..., Result], *columns: Sequence[Any], n_threads: int
) -> list[Result]:
    """The built-in `map`, on threads, for our own functions that use only one themselves.

    The calls begin in order, so put long ones first.
    """
    rows = list(zip(*columns, strict=True))
    return _map_in_order(lambda row, _: function(*row), rows, min(n_threads, len(rows)))


def once[Result](function: Callable[..., Result], *arguments: Any) -> Callable[[], Result]:
    """A task that others can depend on: its first caller does it, and the rest wait for that.

    If it fails, the next caller tries again.
    """
    lock, result = Lock(), cache(lambda: function(*arguments))

    def task() -> Result:
        with lock:
            return result()

    return task


def _taken_from[Item](queue: deque[Item]) -> Iterator[Item]:
    with suppress(IndexError):
        while True:
            yield queue.popleft()


def _on_new_threads(work: Callable[[], None], n_threads: int, stop: Callable[[], None]) -> None:
    helpers = [Thread(target=work) for _ in range(n_threads - 1)]
    try:
        for helper in helpers:
            helper.start()
        work()
    finally:
        stop()
    for helper in helpers:
        helper.join()
