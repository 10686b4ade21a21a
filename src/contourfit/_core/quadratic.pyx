"""A quadratic in the channels of each pixel, a block at a time so that it is one pass."""

from contourfit._core.arena cimport Arena, address, start_of
from contourfit._core.memory cimport empty
from contourfit._core.parallel cimport share_pixels

import numpy as np

cdef enum:
    BLOCK = 1024  # pixels
    PIXELS_PER_THREAD = 1 << 15  # at least; enough to outweigh waking it

cdef struct Terms:
    Py_ssize_t n_channels
    const float *origin
    const float *units
    const float *square  # by rows
    const float *linear
    float constant, limit

cdef struct Evaluation:
    Terms q
    const float *channels
    Py_ssize_t size
    float *scratch  # for each thread
    float *out


cdef void write_block(
    Terms q, const float *pixels, Py_ssize_t stride, Py_ssize_t n, float *scratch, float *out
) noexcept nogil:
    cdef float *factors = scratch + q.n_channels * BLOCK
    cdef float *values
    cdef float origin, unit, weight, linear
    cdef Py_ssize_t i, j, k
    for k in range(n):
        out[k] = q.constant
    for i in range(q.n_channels):
        values, origin, unit = scratch + i * BLOCK, q.origin[i], q.units[i]
        weight, linear = q.square[i * q.n_channels + i], q.linear[i]
        for k in range(n):
            values[k] = (pixels[i * stride + k] - origin) / unit
            factors[k] = weight * values[k] + linear
        for j in range(i):
            weight = 2 * q.square[i * q.n_channels + j]
            for k in range(n):
                factors[k] += weight * scratch[j * BLOCK + k]
        for k in range(n):
            out[k] += factors[k] * values[k]
    for k in range(n):
        out[k] = max(out[k] if out[k] < q.limit else q.limit, -q.limit)  # NaN gives the limit


cdef Py_ssize_t write_run(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Evaluation *job = <Evaluation *>context
    cdef Py_ssize_t n
    scratch = job.scratch + thread * (job.q.n_channels + 1) * BLOCK
    while first < stop:
        n = min(stop - first, <Py_ssize_t>BLOCK)
        write_block(job.q, job.channels + first, job.size, n, scratch, job.out + first)
        first += n
    return 0


cdef class Quadratic:
    """x · square · x + linear · x + constant, for x = (channels - origin) / units.

    `square` is symmetric. Results are held within the limit, and one that overflowed is positive.
    """

    cdef const float[:, ::1] table
    cdef Terms q

    def __init__(self, origin, units, square, linear, float constant, float limit):
        table = self.table = np.array([origin, units, linear, *square], np.float32)
        if table.shape[0] != 3 + table.shape[1]:
            raise ValueError("the model's arrays do not match each other")
        self.q = Terms(
            table.shape[1], &self.table[0, 0], &self.table[1, 0], &self.table[3, 0],
            &self.table[2, 0], constant, limit,
        )

    def evaluate(self, planes, int n_threads):
        """Return its value at each pixel of C-contiguous float32 (channels, *shape) planes."""
        if len(planes) != self.q.n_channels:
            raise ValueError("the model does not match the image's channels")
        out = empty(planes.shape[1:], np.float32)
        cdef Py_ssize_t size = out.size
        n_threads = max(1, min(n_threads, size // PIXELS_PER_THREAD))
        cdef Arena arena = Arena()
        scratch = <float *>arena.take(n_threads * (self.q.n_channels + 1) * BLOCK, sizeof(float))
        channels = <float *>address(planes, planes.shape, np.float32)
        cdef Evaluation job = Evaluation(self.q, channels, size, scratch, <float *>start_of(out))
        share_pixels(write_run, &job, size, PIXELS_PER_THREAD, n_threads)
        return out
