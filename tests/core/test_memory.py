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

resource = pytest.importorskip("resource", reason="Windows keeps no spares")
LIMITS = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
pytestmark = pytest.mark.skipif(set(LIMITS) != {resource.RLIM_INFINITY}, reason="no spares")


@pytest.fixture
def no_collections():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def megabytes(count):
    return empty([count, MEGABYTE], np.uint8)


def status_in_megabytes(field):
    status = Path("/proc/self/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) / 1024


@pytest.mark.unsanitized
def test_freed_pages_are_split_and_joined_again(no_collections):
    start = megabytes(24).ctypes.data
    parts = [megabytes(8) for _ in range(3)]
    assert [part.ctypes.data - start for part in parts] == [k * 8 * MEGABYTE for k in range(3)]
    del parts[0], parts[-1], parts
    assert megabytes(24).ctypes.data == start


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux moves pages")
@pytest.mark.unsanitized
def test_scattered_spares_move_into_a_larger_array(no_collections):
    megabytes(24)
    first, kept, last = (megabytes(8) for _ in range(3))
    first[:], kept[:], last[:] = 1, 2, 1
    del first, last
    larger = megabytes(20)
    assert np.count_nonzero(larger == 1) == 16 * MEGABYTE
    larger[:] = 3
    assert (kept == 2).all()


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
    before = status_in_megabytes("VmRSS")
    for size in range(40, 101, 10):
        megabytes(size)[:] = 1
    assert status_in_megabytes("VmRSS") - before < 110
    gc.collect(0)
    assert status_in_megabytes("VmRSS") - before < 10


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.unsanitized
def test_spares_end_with_a_collection_after_a_freeze(no_collections):
    before = status_in_megabytes("VmRSS")
    megabytes(8)
    gc.freeze()
    megabytes(60)[:] = 1
    gc.collect()
    after = status_in_megabytes("VmRSS")
    gc.unfreeze()
    assert after - before < 10


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.unsanitized
def test_spares_are_bounded_and_leave_room_under_a_limit(no_collections):
    before, limits = status_in_megabytes("VmSize"), resource.getrlimit(resource.RLIMIT_AS)
    megabytes(1500)
    assert status_in_megabytes("VmSize") - before < 1050
    gc.collect()
    resource.setrlimit(resource.RLIMIT_AS, (int(before + 700) * MEGABYTE, limits[1]))
    try:
        megabytes(500)
        assert np.empty(500 * MEGABYTE, np.uint8).size
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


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
