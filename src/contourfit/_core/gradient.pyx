"""The length of an image's gradient, in bands of rows so that its parts stay in the cache."""

from cython.parallel cimport prange, threadid
from libc.math cimport sqrt

from contourfit._core.arena cimport Arena
from contourfit._core.filters cimport CF_WEIGHTED_SUM, Axis, filter_rows

import numpy as np

cdef enum:
    BAND = 16  # rows
    PIXELS_PER_THREAD = 1 << 15  # at least; enough to outweigh waking it

cdef float[1] IDENTITY = [1]


cdef bint write_band(
    const float[:, :, ::1] planes, Axis[2][3] slopes, Py_ssize_t first, float *part, float *out
) noexcept nogil:
    """False if memory ran out."""
    cdef Py_ssize_t stop = min(first + BAND, planes.shape[1]), k, i
    cdef double a, b  # whose squares cannot overflow
    for k in range(2 * planes.shape[0]):
        if not filter_rows(
            &planes[k // 2, 0, 0], part if k else out, slopes[k % 2], CF_WEIGHTED_SUM, first, stop
        ):
            return False
        for i in range((stop - first) * planes.shape[2] if k else 0):
            a, b = out[i], part[i]
            out[i] = sqrt(a * a + b * b)
    return True


def length(const float[:, :, ::1] planes, taps, int n_threads):
    """Return the length of the slopes of all planes. `taps[i][j]` filters axis j for slope i."""
    cdef Py_ssize_t height = planes.shape[1], width = planes.shape[2], first, failures = 0
    cdef Axis slopes[2][3]
    cdef const float[::1] axis_taps
    cdef int i, j
    for i in range(2):
        slopes[i][0] = Axis(1, 1, 1, 1, &IDENTITY[0])
        for j in range(2):
            axis_taps, size = taps[i][j], planes.shape[1 + j]
            if not (size and axis_taps.shape[0]):
                raise ValueError("the filter's shapes do not match")
            slopes[i][1 + j] = Axis(size, size, 1, axis_taps.shape[0], &axis_taps[0])
    n_threads = max(1, min(n_threads, height * width // PIXELS_PER_THREAD))
    cdef float[:, ::1] out = np.empty((height, width), np.float32)
    cdef Arena arena = Arena()
    cdef float *parts = <float *>arena.take(n_threads * BAND * width, sizeof(float))
    for first in prange(0, height, BAND, nogil=True, num_threads=n_threads, schedule="static"):
        failures += not write_band(
            planes, slopes, first, parts + threadid() * BAND * width, &out[first, 0]
        )
    if failures:
        raise MemoryError
    return out.base
