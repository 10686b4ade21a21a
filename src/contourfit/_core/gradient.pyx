"""The length of an image's gradient, in bands of rows so that its parts stay in the cache."""

from libc.math cimport sqrt

from contourfit._core.arena cimport Arena
from contourfit._core.filters cimport CF_WEIGHTED_SUM, Axis, Filter, filter_rows, sized
from contourfit._core.memory cimport empty
from contourfit._core.parallel cimport cf_share

import numpy as np

cdef enum:
    BAND = 16  # rows
    PIXELS_PER_THREAD = 1 << 15  # at least; enough to outweigh waking it


cdef struct Slopes:
    const float *planes
    Py_ssize_t n_planes, height, width
    Axis axes[2][3]
    float *parts  # a band for each thread
    float *out


cdef bint write_band(
    const Slopes *job, Py_ssize_t first, Py_ssize_t stop, float *part
) noexcept nogil:
    """False if memory ran out."""
    cdef float *out = job.out + first * job.width
    cdef Py_ssize_t k, i
    cdef double a, b  # whose squares cannot overflow
    for k in range(2 * job.n_planes):
        plane = job.planes + k // 2 * job.height * job.width
        target = part if k else out
        if not filter_rows(plane, target, job.axes[k % 2], CF_WEIGHTED_SUM, first, stop):
            return False
        for i in range((stop - first) * job.width if k else 0):
            a, b = out[i], part[i]
            out[i] = sqrt(a * a + b * b)
    return True


cdef Py_ssize_t write_run(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Slopes *job = <Slopes *>context
    cdef float *part = job.parts + thread * BAND * job.width
    while first < stop and write_band(job, first, min(first + BAND, stop), part):
        first += BAND
    return first < stop


def length(const float[:, :, ::1] planes, slopes, int n_threads):
    """Return the length of the slopes of all planes. `slopes` has a `Filter` for each axis."""
    cdef Py_ssize_t height = planes.shape[1], width = planes.shape[2], failures
    cdef Slopes job
    job.planes, job.n_planes = &planes[0, 0, 0], planes.shape[0]
    job.height, job.width = height, width
    cdef Py_ssize_t[3] shape = [1, height, width]
    cdef Filter slope
    cdef int i, axis
    for i in range(2):
        slope = slopes[i]
        for axis in range(3):
            job.axes[i][axis] = sized(slope.axes[axis], shape[axis])
            if not shape[axis] or slope.axes[axis].step != 1:
                raise ValueError("the filter's shapes do not match")
    n_threads = max(1, min(n_threads, height * width // PIXELS_PER_THREAD))
    cdef float[:, ::1] out = empty((height, width), np.float32)
    cdef Arena arena = Arena()
    job.parts, job.out = <float *>arena.take(n_threads * BAND * width, sizeof(float)), &out[0, 0]
    with nogil:
        failures = cf_share(write_run, &job, height, PIXELS_PER_THREAD // width, n_threads)
    if failures:
        raise MemoryError
    return out.base
