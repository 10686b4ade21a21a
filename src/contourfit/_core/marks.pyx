"""The edge pixels of a binary map."""

from libc.stdint cimport int32_t

from contourfit._core.arena cimport Arena, start_of
from contourfit._core.memory cimport empty
from contourfit._core.parallel cimport cf_share

import numpy as np

cdef enum:
    PIXELS_PER_THREAD = 1 << 17  # at least; enough to outweigh waking it
    RUN = 32  # pixels; most runs are empty, and are passed over at once

cdef struct Scan:
    const float *values
    Py_ssize_t width
    float mark
    Py_ssize_t *starts  # each row's first point
    double *points


cdef inline int32_t count_equal(const float *values, Py_ssize_t n, float value) noexcept nogil:
    cdef int32_t count = 0
    cdef Py_ssize_t i
    for i in range(n):
        count += values[i] == value
    return count


cdef Py_ssize_t count_rows(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    """Return 1 at the first row that is not binary."""
    cdef Scan job = (<Scan *>context)[0]
    cdef Py_ssize_t row, count
    for row in range(first, stop):
        values = job.values + row * job.width
        job.starts[row + 1] = count = job.width - count_equal(values, job.width, 0)
        if count and count != count_equal(values, job.width, job.mark):
            return 1
    return 0


cdef Py_ssize_t list_rows(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Scan job = (<Scan *>context)[0]
    cdef Py_ssize_t row, at, col, end, n
    for row in range(first, stop):
        values, n, at = job.values + row * job.width, job.starts[row], 0
        while n < job.starts[row + 1] and at < job.width:
            end = min(at + RUN, job.width)
            if end < at + RUN or count_equal(values + at, RUN, job.mark):
                for col in range(at, end):
                    if values[col] == job.mark and n < job.starts[row + 1]:
                        job.points[2 * n], job.points[2 * n + 1], n = row, col, n + 1
            at = end
    return 0


def find(const float[:, ::1] plane, float mark, int n_threads):
    """Return the (row, column) of each pixel that is not 0, or None unless they all are `mark`."""
    cdef Py_ssize_t height = plane.shape[0], width = plane.shape[1], row, failures
    if not (height and 0 < width < 2**31):
        raise ValueError("an edge map must have from 1 to 2**31 pixels along each axis")
    cdef Arena arena = Arena()
    cdef Py_ssize_t *starts = <Py_ssize_t *>arena.zeros(height + 1, sizeof(Py_ssize_t))
    cdef Scan job = Scan(&plane[0, 0], width, mark, starts, NULL)
    if count_rows(&job, 0, 1, 0):  # as in most pictures
        return None
    with nogil:
        failures = cf_share(count_rows, &job, height, PIXELS_PER_THREAD // width, n_threads)
    if failures:
        return None
    for row in range(height):
        starts[row + 1] += starts[row]
    points = empty((starts[height], 2), np.float64)
    job.points = <double *>start_of(points)
    with nogil:
        cf_share(list_rows, &job, height, PIXELS_PER_THREAD // width, n_threads)
    return points
