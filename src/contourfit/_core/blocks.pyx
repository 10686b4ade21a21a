"""Python on the threads of the compiled loops, which are awake already and hold the same rows.

Mostly it is NumPy's arithmetic on a large array, in blocks that stay in cache.
"""

from contourfit._core.arena cimport address
from contourfit._core.memory cimport empty
from contourfit._core.parallel cimport cf_share, cf_task, share_pixels

from math import prod

import numpy as np

cdef extern from "gil.h" nogil:
    void cf_await_gil()

cdef enum:
    BLOCK = 1 << 17  # pixels: few enough for the cache, and enough to outweigh taking the GIL
    BLOCKS_PER_THREAD = 2  # at least; a plain copy of fewer is done before a thread has the GIL


cdef class Job:
    cdef object function
    cdef list errors
    cdef Py_ssize_t rows_per_block


cdef Py_ssize_t run_blocks(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept with gil:
    cdef Job job = <Job>context
    try:
        while first < stop and not job.errors:
            job.function(slice(first, min(first + job.rows_per_block, stop)))
            first += job.rows_per_block
    except BaseException as error:
        job.errors.append(error)
    return 0


cdef share_rows(
    cf_task task, function, Py_ssize_t n_rows, Py_ssize_t rows_per_block, Py_ssize_t least,
    int n_threads,
):
    cdef Job job = Job()
    job.function, job.errors, job.rows_per_block = function, [], rows_per_block
    with nogil:
        cf_share(task, <void *>job, n_rows, least, n_threads)
    if job.errors:
        raise job.errors.pop(0)


def in_blocks(function, shape, int n_threads):
    """Call `function` with slices that cover the first axis of an array of this shape.

    What it does to a row must not depend on the slice. It may run on any thread.
    """
    cdef Py_ssize_t n_rows = shape[0], size = prod(shape)
    if size <= BLOCK:
        function(slice(0, n_rows))
        return
    cdef Py_ssize_t rows_per_block = max(BLOCK // (size // n_rows), 1)
    cdef Py_ssize_t least = BLOCKS_PER_THREAD * rows_per_block
    share_rows(run_blocks, function, n_rows, rows_per_block, least, n_threads)


cdef Py_ssize_t arrive(void *context, Py_ssize_t first, Py_ssize_t stop, int thread) noexcept nogil:
    return 0


cdef Py_ssize_t run_without_sleeping(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cf_await_gil()
    return run_blocks(context, first, stop, thread)


def on_core_threads(work, int n_threads):
    """Call `work()` once for each thread: at the same time, unless OpenMP has too few.

    It must end with `runtime.stop_holding_gil`.
    """
    # A helper that wakes on the caller's core waits there for milliseconds (csrc/placement.h). So
    # all are woken and placed first, and then do not sleep for the GIL.
    with nogil:
        cf_share(arrive, NULL, n_threads, 1, n_threads)
    share_rows(run_without_sleeping, lambda _: work(), n_threads, 1, 1, n_threads)


cdef struct Addition:
    float *values
    float amount


cdef Py_ssize_t add_run(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Addition job = (<Addition *>context)[0]
    cdef Py_ssize_t i
    for i in range(first, stop):
        job.values[i] += job.amount
    return 0


def add_to(values, float amount, int n_threads):
    """`values += amount` for C-contiguous float32, without NumPy's handing over of the GIL."""
    if amount and not values.flags.writeable:
        raise ValueError("the array is read-only")
    cdef Addition job = Addition(<float *>address(values, values.shape, np.float32), amount)
    share_pixels(add_run, &job, values.size if amount else 0, BLOCK, n_threads)


def pixelwise(function, *arrays, int n_threads):
    """Return `function(*arrays)` as C-contiguous float32, for one that treats each pixel alone."""
    if arrays[0].size <= BLOCK:
        return np.ascontiguousarray(function(*arrays), np.float32)
    result = empty(arrays[0].shape, np.float32)

    def fill(rows):
        result[rows] = function(*[array[rows] for array in arrays])

    in_blocks(fill, result.shape, n_threads)
    return result
