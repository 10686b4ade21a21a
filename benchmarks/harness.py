"""Timing, peak memory and Markdown output, shared by the suites."""

import ctypes
import gc
import platform
import re
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from joblib import cpu_count

_WARMING = 0.03  # seconds

PACKAGES = "contourfit numpy scipy scikit-image scikit-learn PyMaxflow SimpleITK dask".split()  # noqa: SIM905


def timed[Result](call: Callable[[], Result], *, repeats: int = 3) -> tuple[Result, float]:
    """Return the call's result and its shortest time in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return result, min(times)


def timed_in_turns(calls: Sequence[Callable[[], object]], rounds: int) -> list[list[float]]:
    """Each call's time in each round, once the caches have become used to it.

    A shared machine has slow spells of many seconds. Taking turns, all calls meet the same ones.
    Every other round runs backwards, so that no call always follows the same one.
    """
    times: list[list[float]] = [[] for _ in calls]
    for turn in range(rounds):
        for call, own in list(zip(calls, times, strict=True))[:: -1 if turn % 2 else 1]:
            repeats = []
            while len(repeats) < 2 or sum(repeats) < _WARMING:
                repeats.append(timed(call, repeats=1)[1])
            own.append(min(repeats))
    return times


def peak_memory(call: Callable[[], object]) -> float:
    """Return how far the call raises resident memory, in MB. NaN except on Linux."""
    if platform.system() != "Linux":
        return float("nan")
    give_back_memory()
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _high_water_mark()
    call()
    return _high_water_mark() - before


def give_back_memory() -> None:
    """contourfit and glibc keep freed pages, which the next call would reuse unseen."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as it arrives. Floats get three decimals; format others yourself."""
    print(f"\n### {title}\n")
    _print_row(header)
    _print_row(["---"] * len(header))
    for row in rows:
        _print_row(row)


def describe_machine() -> str:
    """Name the processor, the system and the version of every tool that is measured."""
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    versions = [f"Python {platform.python_version()}"]
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    return f"{processor}, {cpu_count()} cores, {platform.system()}. {', '.join(versions)}."


def _high_water_mark() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024e-6


def _print_row(cells: Sequence[object]) -> None:
    texts = [f"{c:.3f}" if isinstance(c, float) else "" if c is None else str(c) for c in cells]
    print("|", " | ".join(texts), "|", flush=True)
