"""Separable filters, in one pass over the image."""

from libc.stdlib cimport free, malloc

from contourfit._core.parallel cimport cf_share
from contourfit._core.raising cimport run_out_of_memory

cdef extern from "filters.h" nogil:
    ctypedef struct cf_filters:
        void (*reduce_rows)(
            cf_reduction, const float **, const float *, Py_ssize_t, float *, Py_ssize_t
        ) noexcept nogil
        void (*halve_row)(const float *, float *, Py_ssize_t) noexcept nogil
    const cf_filters *cf_filters_select()

cdef const cf_filters *kernels = cf_filters_select()

cdef enum:
    PIXELS_PER_THREAD = 1 << 15  # at least; enough to outweigh waking it

WEIGHTED_SUM, MINIMUM, MAXIMUM = CF_WEIGHTED_SUM, CF_MINIMUM, CF_MAXIMUM


cdef inline Py_ssize_t source_index(const Axis *axis, Py_ssize_t i, Py_ssize_t tap) noexcept nogil:
    return min(max(i * axis.step + tap - axis.n_taps // 2, 0), axis.size - 1)


cdef bint filter_rows(
    const float *source, float *out, const Axis *axes, cf_reduction reduction,
    Py_ssize_t first, Py_ssize_t stop,
) noexcept nogil:
    """Write a run of output rows from `out` on; false if memory ran out."""
    cdef const Axis *z = &axes[0]
    cdef const Axis *y = &axes[1]
    cdef const Axis *x = &axes[2]
    cdef Py_ssize_t n_rows = z.n_taps * y.n_taps, margin = x.n_taps // 2
    cdef Py_ssize_t padded_size = x.size + x.n_taps + 1, row, i, j
    cdef const float **rows = <const float **>malloc(
        (n_rows + x.n_taps) * sizeof(float *) + (n_rows + 2 * padded_size) * sizeof(float)
    )
    if not rows:
        return False
    cdef const float **shifted = rows + n_rows
    cdef float *weights = <float *>(shifted + x.n_taps)
    cdef float *padded = weights + n_rows
    cdef float *full = padded + padded_size
    for i in range(x.n_taps):
        shifted[i] = padded + i
    for row in range(first, stop):
        for i in range(z.n_taps):
            for j in range(y.n_taps):
                weights[i * y.n_taps + j] = z.taps[i] * y.taps[j]
                rows[i * y.n_taps + j] = source + x.size * (
                    source_index(z, row // y.out_size, i) * y.size
                    + source_index(y, row % y.out_size, j)
                )
        kernels.reduce_rows(reduction, rows, weights, n_rows, padded + margin, x.size)
        for i in range(margin):
            padded[i] = padded[margin]
        for i in range(margin + x.size, padded_size):
            padded[i] = padded[margin + x.size - 1]
        if x.step == 1:
            kernels.reduce_rows(reduction, shifted, x.taps, x.n_taps, out, x.size)
        else:
            kernels.reduce_rows(reduction, shifted, x.taps, x.n_taps, full, x.size + 1)
            kernels.halve_row(full, out, x.out_size)
        out += x.out_size
    free(rows)
    return True


cdef struct Filtering:
    const float *source
    float *out
    const Axis *axes
    cf_reduction reduction


cdef Py_ssize_t filter_run(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Filtering *job = <Filtering *>context
    out = job.out + first * job.axes[2].out_size
    return not filter_rows(job.source, out, job.axes, job.reduction, first, stop)


cdef int filter_plane(
    const float *source, float *out, const Axis *axes, cf_reduction reduction, int n_threads
) except -1 nogil:
    cdef Filtering job = Filtering(source, out, axes, reduction)
    cdef Py_ssize_t n_rows = axes[0].out_size * axes[1].out_size
    if cf_share(filter_run, &job, n_rows, PIXELS_PER_THREAD // axes[2].size, n_threads):
        run_out_of_memory()
    return 0


def separable(
    const float[:, :, ::1] source, float[:, :, ::1] out, taps, steps, cf_reduction reduction,
    int n_threads,
):
    """Correlate with centred `taps` along each axis, repeating the frame's pixels outwards.

    Where an axis's step is 2, `out` holds its even positions: n // 2 + 1 of them.
    """
    cdef Axis axes[3]
    cdef const float[::1] axis_taps
    for a in range(3):
        axis_taps = taps[a]
        axes[a] = Axis(source.shape[a], out.shape[a], steps[a], axis_taps.shape[0], &axis_taps[0])
        expected = {1: axes[a].size, 2: axes[a].size // 2 + 1}[steps[a]]
        if axes[a].out_size != expected or not axes[a].size or not axes[a].n_taps:
            raise ValueError("the filter's shapes do not match")
    with nogil:
        filter_plane(&source[0, 0, 0], &out[0, 0, 0], axes, reduction, n_threads)
