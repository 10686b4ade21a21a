"""The library as a guest in another program's process."""

import dataclasses
import gc
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import contourfit as cf
from contourfit._core.runtime import openmp_threads
from contourfit._core.threads import thread_count

FINGERPRINT = Path(__file__).with_name("fingerprint.py")

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals and /proc")


@pytest.fixture(scope="module")
def nuclei():
    return cf.datasets.frayed_nuclei(2, shape=(96, 96))


@pytest.fixture(scope="module", params=[cf.ProbabilisticContour, cf.NonparametricSnake])
def model(request, nuclei):
    return request.param().fit(*nuclei)


def in_a_forked_child(function):
    """Return the function's result, and fail if the child crashes or hangs."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(function()), daemon=True)
    child.start()
    sender.close()
    try:
        assert receiver.poll(60), "the child hangs"
        return receiver.recv()
    finally:
        child.kill()
        child.join()


def memory_in_use():
    """The sizes of the address space and of its resident part, in bytes."""
    pages = Path("/proc/self/statm").read_text().split()[:2]
    return [int(count) * os.sysconf("SC_PAGE_SIZE") for count in pages]


@pytest.mark.parametrize("isa", ["baseline", "avx2"])
def test_every_instruction_set_and_thread_count_gives_the_same_bits(isa):
    environment = os.environ | {"CONTOURFIT_ISA": isa, "OMP_NUM_THREADS": "1"}
    output = subprocess.check_output([sys.executable, FINGERPRINT], env=environment, text=True)
    narrow = dict(line.split(": ") for line in output.splitlines())
    assert narrow["instruction set"].startswith((isa, "baseline"))
    assert narrow["threads"] == "1" or narrow["OpenMP"] != "yes"
    widest = runpy.run_path(str(FINGERPRINT))["fingerprints"](n_threads=2)
    assert widest == {name: narrow[name] for name in widest}


@needs_linux
def test_the_host_keeps_its_signal_handlers_floating_point_mode_and_output():
    script = """
import pathlib, random, re, sys
import numpy as np, scipy.ndimage, skimage.measure, sklearn.linear_model

def state():
    status = pathlib.Path("/proc/self/status").read_text()
    caught = int(re.search(r"SigCgt:\\s*(\\w+)", status)[1], 16) & (2**31 - 1)  # above: libc's
    subnormal, rounded = sys.float_info.min / 2, [float(n) / 10 for n in (1, -1)]
    generators = random.getstate(), np.random.get_state()[2]
    return caught, subnormal.hex(), rounded, np.geterr(), generators

before = state()
import contourfit as cf
images, masks = cf.datasets.frayed_nuclei(2, shape=(64, 64))
cf.ProbabilisticContour().fit(images, masks).predict_labels(images)
cf.segment_edges(cf.datasets.star(edges=True).image)
assert state() == before
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_labels_of_two_results_are_found_at_once(model, nuclei):
    meeting = threading.Barrier(2, timeout=30)

    def split():
        meeting.wait()
        return nuclei[1][0]

    results = [dataclasses.replace(model.segment(nuclei[0][0]), _labels=split) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        for labels in pool.map(lambda result: result.labels, results):
            assert np.array_equal(labels, nuclei[1][0])


def test_one_model_serves_many_threads(model, nuclei):
    images = [np.tile(nuclei[0][index % 2], (2, 1 + index % 3)) for index in range(12)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(model.predict_labels, images))
    for image, labels in zip(images, together, strict=True):
        np.testing.assert_array_equal(labels, model.predict_labels(image))


@needs_linux
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_forked_child_works_after_its_parent_has_used_threads(model, nuclei, monkeypatch):
    monkeypatch.setattr(model, "n_threads", 2)
    image = np.tile(nuclei[0][0], (6, 6))

    def work():
        return model.predict_labels(image), cf.segment_costs(60.0 - image, 20, n_threads=2).mask

    expected = work()
    np.testing.assert_array_equal(in_a_forked_child(work), expected)


@pytest.mark.parametrize("kind", ["classifier", "likelihood", "prior"])
def test_users_code_stays_off_the_threads_of_openmp(kind):
    """Nested there, scikit-learn's neighbour searches read memory that was never written."""
    seen = set()

    def noted(result):
        time.sleep(0.001)  # so that every thread gets a turn
        seen.add(type(threading.current_thread()))
        return result

    class Classifier(LogisticRegression):
        def predict_proba(self, X):
            return noted(super().predict_proba(X))

    class Likelihood(cf.likelihoods.Gaussian):
        def cost(self, image):
            return noted(super().cost(image))

    class Prior:
        def fit(self, images, masks, costs):
            pass

        def terms(self, image, cost):
            return noted((cost, 1.0))

    options = {
        "classifier": {"likelihood": Classifier(max_iter=1000)},
        "likelihood": {"likelihood": Likelihood()},
        "prior": {"likelihood": "gaussian", "prior": Prior()},
    }
    images, masks = cf.datasets.frayed_nuclei(4, shape=(128, 128))
    model = cf.ProbabilisticContour(n_threads=2, **options[kind]).fit(images, masks)
    model.predict(list(images) * 5)
    model.score(list(images) * 5, list(masks) * 5)
    assert (
        {type(threading.main_thread())} <= seen <= {type(threading.main_thread()), threading.Thread}
    )


@needs_linux
@pytest.mark.unsanitized
@pytest.mark.parametrize("shape", [(64, 64), (1500, 1500), (100, 100, 100)])
def test_ctrl_c_stops_the_solver(shape):
    cost = np.random.default_rng(0).standard_normal(shape, np.float32)
    sent = []

    def interrupt():
        sent.append(time.clock_gettime(clock))
        os.kill(os.getpid(), signal.SIGINT)

    clock = time.pthread_getcpuclockid(threading.get_ident())  # a busy machine does not count
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.1, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            timer.start()
            cf.segment_costs(cost, 0.5, tol=0, max_iter=10**6)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert time.clock_gettime(clock) - sent[0] < 0.5


@needs_linux
@pytest.mark.unsanitized
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_running_out_of_memory_raises_memory_error(model, nuclei):
    image = np.tile(nuclei[0][0], (12, 12))
    expected = model.predict(nuclei[0])

    def work():
        import resource

        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        for spare in range(0, 200_000_000, 3_000_000):  # so that each allocation fails in turn
            resource.setrlimit(resource.RLIMIT_AS, (memory_in_use()[0] + spare, hard))
            try:
                model.predict_labels(image)
                break
            except MemoryError:
                continue
            finally:
                resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
        with pytest.raises(MemoryError):
            cf.segment_costs(np.broadcast_to(np.float32(1), (2**23, 2**23)), 1)
        return model.predict(nuclei[0])

    np.testing.assert_array_equal(in_a_forked_child(work), expected)


@needs_linux
@pytest.mark.unsanitized
def test_repeated_predictions_do_not_grow_the_process(model, nuclei):
    crop = nuclei[0][0, 20:52, 20:52]

    def sizes_after(count):
        for _ in range(count):
            model.segment(crop).contours  # noqa: B018
        gc.collect()
        # The interpreter's cache of attribute look-ups keeps up to 4,096 names alive.
        getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
        return np.array([sys.getallocatedblocks(), memory_in_use()[1]])

    objects, resident = np.diff([sizes_after(n) for n in [200] + [2000] * 5], axis=0).T
    assert objects.sum() < 200
    # A leak shows in every round, while the allocator may take a new arena in any one of them.
    assert np.median(resident) < 100_000


@pytest.mark.skipif(not openmp_threads(), reason="threadpoolctl limits only OpenMP")
def test_the_default_number_of_threads_obeys_threadpoolctl():
    with threadpool_limits(1):
        assert thread_count(None) == 1
