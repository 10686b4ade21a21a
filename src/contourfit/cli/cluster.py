"""Running jobs on a dask.distributed cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from distributed import Client, Future, KilledWorker, as_completed

from contourfit.cli.console import notify, run_batch
from contourfit.files.reading import FileError

_CONNECTION_SECONDS = 10


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """Within this, Dask arrays are computed on the cluster."""
    with Client(address, timeout=_CONNECTION_SECONDS) as client:
        if not client.nthreads():
            notify(f"Waiting for a worker to join {address}")
        yield client


def run_on_cluster(
    client: Client, label: str, work: Callable[[Any, int], Any], jobs: Sequence[Any]
) -> tuple[list[Any], list[str]]:
    """Like `run_batch`. Each job gets one thread, as a worker runs one job on each of its own."""
    futures = client.map(work, jobs, [1] * len(jobs), pure=False)
    sources = {future: job.source for future, job in zip(futures, jobs, strict=True)}
    finished: Iterator[Future] = as_completed(futures)

    def collect(*_: object) -> Any:
        future = next(finished)
        try:
            return future.result()
        except KilledWorker as error:
            raise FileError(f"{sources[future]}: each worker that tried it died") from error

    return run_batch(label, collect, jobs, 1)
