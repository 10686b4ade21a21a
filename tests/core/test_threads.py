import os
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import contourfit as cf
from contourfit._core.batches import in_groups, map_images
from contourfit._core.blocks import add_to, in_blocks, pixelwise
from contourfit._core.threads import map_threads, map_zipped, once


def test_fewer_items_than_threads_still_run_together():
    meeting = threading.Barrier(3, timeout=30)

    def meet(item, threads):
        meeting.wait()
        return item, threads

    assert map_threads(meet, "abc", 8) == [("a", 2), ("b", 2), ("c", 2)]
    assert map_images(lambda _, threads: threads, "abc", 8) == [8, 8, 8]


@pytest.mark.parametrize(
    ("count", "n_threads", "shares"),
    [(3, 2, [1, 1, 2]), (4, 2, [1] * 4), (6, 4, [1, 1, 1, 1, 2, 2]), (7, 4, [1] * 7), (0, 2, [])],
)
def test_items_that_are_left_over_get_the_idle_threads(count, n_threads, shares):
    assert map_threads(lambda *given: given, range(count), n_threads) == list(enumerate(shares))


@pytest.mark.parametrize("detached", [False, True])
def test_as_many_items_as_threads_run_together(detached):
    meeting = threading.Barrier(2, timeout=30)
    assert sorted(map_threads(lambda *_: meeting.wait(), "ab", 2, detached=detached)) == [0, 1]


@pytest.mark.parametrize("detached", [False, True])
def test_the_first_items_error_is_raised_though_it_comes_last(detached):
    second_failed = threading.Event()

    def fail(item, _):
        if item == 0:
            second_failed.wait(30)
        second_failed.set()
        raise ValueError(f"item {item}")

    with pytest.raises(ValueError, match="item 0"):
        map_threads(fail, range(100), 2, detached=detached)


@pytest.mark.parametrize("detached", [False, True])
def test_ctrl_c_drops_the_items_that_have_not_begun(detached):
    caller, begun = threading.get_ident(), []

    def interrupt_caller(item, _):
        begun.append(item)
        if threading.get_ident() == caller:
            raise KeyboardInterrupt
        time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        map_threads(interrupt_caller, range(10_000), 2, detached=detached)
    assert len(begun) < 5_000


def test_an_item_may_share_out_work_itself():
    def row(first):
        return map_zipped(pow, [first] * 4, range(4), n_threads=2)

    assert map_zipped(row, [2, 3], n_threads=2) == [[1, 2, 4, 8], [1, 3, 9, 27]]
    assert map_zipped(row, [], n_threads=2) == []


def test_a_task_that_many_need_is_done_once():
    calls = []

    def slowly(value):
        calls.append(value)
        time.sleep(0.02)
        return value

    task = once(slowly, 7)
    assert map_zipped(lambda more: task() + more, range(8), n_threads=4) == list(range(7, 15))
    assert calls == [7]


@pytest.mark.parametrize("size", [0, 1, 4096, 100_000, 1 << 20, np.inf])
@pytest.mark.parametrize(("count", "n_threads"), [(1, 2), (3, 2), (7, 16), (1001, 1), (1001, 3)])
@pytest.mark.parametrize("detached", [False, True])
def test_groups_cover_every_image_once_and_hold_only_small_ones(size, count, n_threads, detached):
    groups, sizes = [], [size] + [1] * (count - 1)
    in_groups(lambda group, _: groups.append(group), sizes, n_threads, detached=detached)
    assert sorted(index for group in groups for index in group) == list(range(count))
    assert (max(map(len, groups)) > 1) == (size <= 4096 and count > 1000)


@pytest.mark.parametrize("size", [1, 4096, 300_007])
def test_adding_in_place_is_numpys(size):
    values = np.random.default_rng(0).random(size, np.float32)
    expected = values + np.float32(0.1)
    add_to(values, 0.1, 2)
    np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize("shape", [(5, 7), (700, 999), (3, 500, 600), (1_000_003,)])
@pytest.mark.parametrize("n_threads", [1, 2, 5])
def test_blocks_cover_every_row_once(shape, n_threads):
    visits = np.zeros(shape[0], int)
    in_blocks(lambda rows: np.add(visits[rows], 1, out=visits[rows]), shape, n_threads)
    assert (visits == 1).all()
    values = np.random.default_rng(0).random(shape[::-1]).T
    found = pixelwise(np.hypot, values, values + 1, n_threads=n_threads)
    assert found.flags.c_contiguous
    np.testing.assert_array_equal(found, np.hypot(values, values + 1).astype(np.float32))


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_what_a_block_raises_reaches_the_caller(error):
    def fail_last(rows):
        if rows.stop == 1000:
            raise error

    with pytest.raises(error):
        in_blocks(fail_last, (1000, 1000), 2)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="only Linux moves threads")
def test_threads_may_still_run_on_any_core_after_they_were_woken():
    cost = np.random.default_rng(0).standard_normal((300, 300))
    for _ in range(10):
        time.sleep(0.02)
        cf.segment_costs(cost, 1.0, n_threads=2)
    for thread in Path("/proc/self/task").iterdir():
        assert os.sched_getaffinity(int(thread.name)) == os.sched_getaffinity(0)
