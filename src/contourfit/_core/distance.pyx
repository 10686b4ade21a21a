"""The exact Euclidean distance transform, one axis at a time."""

from libc.math cimport INFINITY, sqrtf

from contourfit._core.parallel cimport cf_share

from math import prod

import numpy as np

cdef enum:
    PIXELS_PER_THREAD = 1 << 14  # at least; enough to outweigh waking it


cdef void sweep_columns(
    const uint8_t *mask, float *out, Py_ssize_t n_rows, Py_ssize_t stride, Py_ssize_t width,
    float step, float farthest,
) noexcept nogil:
    """The distance along each column, from one pass down and one up."""
    cdef Py_ssize_t row, i
    for i in range(width):
        out[i] = (mask[i] != 0) * farthest
    for row in range(1, n_rows):
        for i in range(row * stride, row * stride + width):
            out[i] = (mask[i] != 0) * min(out[i - stride] + step, farthest)
    for row in range(n_rows - 2, -1, -1):
        for i in range(row * stride, row * stride + width):
            out[i] = min(out[i], out[i + stride] + step)


cdef void lower_envelope(
    float *line, Py_ssize_t stride, Py_ssize_t n, double step, double *hull
) noexcept nogil:
    """Replace line[i] by the least hypot(line[j], step (i - j)).

    This is Felzenszwalb and Huttenlocher's algorithm. `hull` holds three numbers for each
    parabola: its position, its value at 0, and the position from which it is the lowest.
    """
    cdef double *top = hull
    cdef double step2 = step * step, at_zero
    cdef Py_ssize_t i
    top[0], top[1], top[2] = 0, <double>line[0] * line[0], -INFINITY
    for i in range(1, n):
        at_zero = <double>line[i * stride] * line[i * stride] + step2 * i * i
        while top > hull and at_zero - top[1] <= top[2] * 2 * step2 * (i - top[0]):
            top -= 3
        top[3], top[4], top[5] = i, at_zero, (at_zero - top[1]) / (2 * step2 * (i - top[0]))
        top += 3
    for i in range(n - 1, -1, -1):
        while top > hull and top[2] > i:
            top -= 3
        if line[i * stride] > 0:
            line[i * stride] = sqrtf(<float>(top[1] + step2 * i * (i - 2 * top[0])))


cdef void spread_line(
    float *line, Py_ssize_t stride, Py_ssize_t n, double step, double *hull
) noexcept nogil:
    """Treat each run of foreground alone, since nothing beyond the zeros at its ends matters."""
    cdef Py_ssize_t i = 0, first
    while i < n:
        if line[i * stride] > 0:
            first = max(i - 1, 0)
            while i < n - 1 and line[i * stride] > 0:
                i += 1
            lower_envelope(line + first * stride, stride, i + 1 - first, step, hull)
        i += 1


cdef struct Pass:  # along one axis, whose n pixels lie `stride` apart
    const uint8_t *mask
    float *out
    double *hulls
    Py_ssize_t n, stride
    double step, farthest


cdef Py_ssize_t sweep_run(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Pass *job = <Pass *>context
    sweep_columns(
        job.mask + first, job.out + first, job.n, job.stride, stop - first, <float>job.step,
        <float>job.farthest,
    )
    return 0


cdef Py_ssize_t spread_run(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Pass *job = <Pass *>context
    cdef Py_ssize_t line
    for line in range(first, stop):
        start = job.out + line // job.stride * job.n * job.stride + line % job.stride
        spread_line(start, job.stride, job.n, job.step, job.hulls + 3 * job.n * thread)
    return 0


cdef int measure(
    const uint8_t *mask, const Py_ssize_t *shape, const double *spacing, int ndim, float *out,
    Arena arena, int n_threads,
) except -1 nogil:
    """Write each pixel's distance to the nearest zero. The frame does not count as zero."""
    cdef Py_ssize_t size = 1, least
    cdef double farthest = 0
    cdef int axis
    for axis in range(ndim):
        size, farthest = size * shape[axis], farthest + shape[axis] * spacing[axis]
    if size == 0:
        return 0
    cdef Pass job = Pass(mask, out, NULL, shape[0], size // shape[0], spacing[0], farthest)
    least = max(PIXELS_PER_THREAD // job.n, job.stride // n_threads)  # long rows stream best
    cf_share(sweep_run, &job, job.stride, least, n_threads)
    for axis in range(1, ndim):
        job.n, job.stride, job.step = shape[axis], job.stride // shape[axis], spacing[axis]
        job.hulls = <double *>arena.take(3 * job.n * n_threads, sizeof(double))
        cf_share(spread_run, &job, size // job.n, PIXELS_PER_THREAD // job.n, n_threads)
    return 0


def to_nearest_zero(const uint8_t[::1] mask, shape, spacing, int n_threads):
    """Return the distances in a flattened mask of this shape."""
    cdef Py_ssize_t sizes[3]
    cdef double steps[3]
    cdef int ndim = len(shape)
    if not 0 < ndim == len(spacing) <= 3 or min(shape) < 0 or prod(shape) != mask.shape[0]:
        raise ValueError("the mask does not match its shape or its spacing")
    for axis in range(ndim):
        sizes[axis], steps[axis] = shape[axis], spacing[axis]
    cdef float[::1] out = np.empty(mask.shape[0], np.float32)
    cdef Arena arena = Arena()
    with nogil:
        measure(&mask[0], sizes, steps, ndim, &out[0], arena, n_threads)
    return out.base
