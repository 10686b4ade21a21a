import gc
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import contourfit as cf
from contourfit._core.memory import empty

MEGABYTE = 1 << 20

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps no spares")


@pytest.fixture
def no_collections():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def megabytes(count):
    return empty([count, MEGABYTE], np.uint8)


def resident_megabytes():
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) / 1024


@pytest.mark.unsanitized
def test_freed_pages_are_split_and_joined_again(no_collections):
    start = megabytes(24).ctypes.data
    parts = [megabytes(8) for _ in range(3)]
    assert [part.ctypes.data - start for part in parts] == [k * 8 * MEGABYTE for k in range(3)]
    del parts[0], parts[-1], parts
    assert megabytes(24).ctypes.data == start


def test_a_view_keeps_its_pages(no_collections):
    view = megabytes(8)[2:4]
    view[:] = 7
    megabytes(8)[:] = 1
    gc.collect()
    assert (view == 7).all()
    assert (pickle.loads(pickle.dumps(view)) == 7).all()


def test_live_arrays_never_overlap_whatever_the_threads_and_collections_do():
    def churn(seed):
        rng, live = np.random.default_rng(seed), []
        for turn in range(150):
            array = empty([int(rng.integers(4 * MEGABYTE, 12 * MEGABYTE))], np.uint8)
            marks = array[:: 1 << 16]
            marks[:] = mark = (seed * 150 + turn) % 251
            live.append((marks, mark))
            if len(live) > 4:
                marks, mark = live.pop(rng.integers(5))
                assert (marks == mark).all()
            gc.collect(0) if turn % 40 == 0 else None

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(churn, range(3)))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.unsanitized
def test_spares_never_add_up_and_end_with_a_collection(no_collections):
    before = resident_megabytes()
    for size in range(40, 101, 10):
        megabytes(size)[:] = 1
    assert resident_megabytes() - before < 110
    gc.collect(0)
    assert resident_megabytes() - before < 10


def test_results_do_not_depend_on_what_the_pages_held(no_collections):
    images, masks = cf.datasets.frayed_nuclei(2, shape=(96, 96))
    model = cf.ProbabilisticContour().fit(images, masks)
    image = np.ma.masked_array(np.tile(images[0], (11, 11))[:1030, :1027])
    image[:40, :300] = np.ma.masked

    def results(byte):
        for predict in (model.predict_labels, model.predict_proba):
            gc.collect()
            megabytes(96)[:] = byte
            yield predict(image)

    for clean, soiled in zip(results(0), results(255), strict=True):
        np.testing.assert_array_equal(clean, soiled)


def test_an_impossible_size_is_a_memory_error():
    with pytest.raises(MemoryError):
        empty([1 << 25, 1 << 25], np.float32)
