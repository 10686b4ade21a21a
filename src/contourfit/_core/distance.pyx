"""The exact Euclidean distance transform, one axis at a time."""

from libc.math cimport INFINITY, sqrtf

from contourfit._core.arena cimport start_of
from contourfit._core.memory cimport empty
from contourfit._core.parallel cimport cf_share

import numpy as np

cdef enum:
    PIXELS_PER_THREAD = 1 << 14  # at least; enough to outweigh waking it

cdef struct Parabola:
    double position, at_zero
    double start  # from here on it is the lowest
    Py_ssize_t source

cdef struct Pass:  # along one axis, whose n pixels lie `stride` apart
    const uint8_t *mask
    float *out
    Py_ssize_t *sources  # may be NULL; if not, `out` holds squares, so that ties stay exact
    Parabola *hulls
    Py_ssize_t n, stride
    double step, farthest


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


cdef void name_sources(Pass job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Turn the columns' distances in rows into sources and squared distances."""
    cdef Py_ssize_t row, i, rows_away
    for row in range(job.n):
        for i in range(row * job.stride + first, row * job.stride + stop):
            job.sources[i], rows_away = i, <Py_ssize_t>job.out[i]
            if rows_away >= job.n:
                job.out[i] = job.farthest * job.farthest
            elif rows_away:
                job.out[i] = (rows_away * job.step) * (rows_away * job.step)
                if rows_away <= row and not job.mask[i - rows_away * job.stride]:
                    job.sources[i] -= rows_away * job.stride
                elif row + rows_away < job.n:
                    job.sources[i] += rows_away * job.stride


cdef inline void lower_envelope(
    float *line, Py_ssize_t *sources, Py_ssize_t stride, Py_ssize_t n, double step, Parabola *hull
) noexcept nogil:
    """Replace line[i] by the least hypot(line[j], step (i - j)), after Felzenszwalb."""
    cdef Parabola *top = hull
    cdef double step2 = step * step, at_zero, start = -INFINITY
    cdef float square
    cdef Py_ssize_t i
    for i in range(n):
        at_zero = <double>line[i * stride] * (1 if sources else line[i * stride]) + step2 * i * i
        if i:
            while top > hull and (
                at_zero - top.at_zero <= top.start * 2 * step2 * (i - top.position)
            ):
                top -= 1
            start = (at_zero - top.at_zero) / (2 * step2 * (i - top.position))
            top += 1
        top[0] = Parabola(i, at_zero, start, sources[i * stride] if sources else 0)
    for i in range(n - 1, -1, -1):
        while top > hull and (top.start >= i if sources else top.start > i):
            top -= 1
        if line[i * stride] > 0:
            square = <float>(top.at_zero + step2 * i * (i - 2 * top.position))
            if sources:
                line[i * stride], sources[i * stride] = square, top.source
            else:
                line[i * stride] = sqrtf(square)


cdef void spread_line(Pass job, Py_ssize_t origin, Parabola *hull) noexcept nogil:
    """Treat each run of foreground alone, since nothing beyond the zeros at its ends matters."""
    cdef const float *line = job.out + origin
    cdef Py_ssize_t i = 0, first, at
    while i < job.n:
        if line[i * job.stride] > 0:
            first = max(i - 1, 0)
            while i < job.n - 1 and line[i * job.stride] > 0:
                i += 1
            at = origin + first * job.stride
            sources = job.sources + at if job.sources else NULL
            lower_envelope(job.out + at, sources, job.stride, i + 1 - first, job.step, hull)
        i += 1


cdef Py_ssize_t sweep_run(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Pass *job = <Pass *>context
    cdef float step = 1 if job.sources else job.step
    cdef float farthest = job.n if job.sources else job.farthest
    sweep_columns(
        job.mask + first, job.out + first, job.n, job.stride, stop - first, step, farthest
    )
    if job.sources:
        name_sources(job[0], first, stop)
    return 0


cdef Py_ssize_t spread_run(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Pass *job = <Pass *>context
    cdef Py_ssize_t line
    for line in range(first, stop):
        origin = line // job.stride * job.n * job.stride + line % job.stride
        spread_line(job[0], origin, job.hulls + job.n * thread)
    return 0


cdef int measure(
    const uint8_t *mask, const Py_ssize_t *shape, const double *spacing, int ndim, float *out,
    Py_ssize_t *sources, Arena arena, int n_threads,
) except -1 nogil:
    """Write each pixel's distance to the nearest zero. The frame does not count as zero.

    Given `sources`, write that zero's flat index there, and square the distances.
    """
    cdef Py_ssize_t size = 1, least
    cdef double farthest = 0
    cdef int axis
    for axis in range(ndim):
        size, farthest = size * shape[axis], farthest + shape[axis] * spacing[axis]
    if size == 0:
        return 0
    cdef Pass job = Pass(mask, out, sources, NULL, shape[0], size // shape[0], spacing[0], farthest)
    least = max(PIXELS_PER_THREAD // job.n, job.stride // n_threads)  # long rows stream best
    cf_share(sweep_run, &job, job.stride, least, n_threads)
    for axis in range(1, ndim):
        job.n, job.stride, job.step = shape[axis], job.stride // shape[axis], spacing[axis]
        job.hulls = <Parabola *>arena.take(job.n * n_threads, sizeof(Parabola))
        cf_share(spread_run, &job, size // job.n, PIXELS_PER_THREAD // job.n, n_threads)
    return 0


def to_nearest_zero(mask, spacing, Py_ssize_t[::1] sources, int n_threads):
    """Return what `measure` writes, for a C-contiguous boolean mask."""
    cdef Py_ssize_t shape[3]
    cdef double steps[3]
    cdef int ndim = mask.ndim
    if not 0 < ndim == len(spacing) <= 3 or sources is not None and len(sources) != mask.size:
        raise ValueError("the mask does not match its spacing or its sources")
    for axis in range(ndim):
        shape[axis], steps[axis] = mask.shape[axis], spacing[axis]
    distances = empty(mask.shape, np.float32)
    cdef const uint8_t *flags = <uint8_t *>start_of(mask)
    cdef float *out = <float *>start_of(distances)
    cdef Py_ssize_t *indices = NULL if sources is None else &sources[0]
    cdef Arena arena = Arena()
    with nogil:
        measure(flags, shape, steps, ndim, out, indices, arena, n_threads)
    return distances
