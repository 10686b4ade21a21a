"""Separable filters, in one pass over the image."""

from libc.stdlib cimport free, malloc

from contourfit._core.arena cimport start_of
from contourfit._core.memory cimport empty
from contourfit._core.parallel cimport cf_share
from contourfit._core.raising cimport run_out_of_memory

import numpy as np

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

cdef float[1] IDENTITY = [1]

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


cdef inline Axis untouched(Py_ssize_t size) noexcept nogil:
    return Axis(size, size, 1, 1, &IDENTITY[0])


cdef class Filter:
    """Centred taps along each axis of a 2-D or 3-D plane, whose frame is repeated outwards.

    Where an axis's step is 2, the result holds its even positions: n // 2 + 1 of them.
    """

    def __init__(self, taps, steps=None, cf_reduction reduction=CF_WEIGHTED_SUM):
        steps = steps or [1] * len(taps)
        if len(taps) not in (2, 3) or not all(map(len, taps)) or not {*steps} <= {1, 2}:
            raise ValueError("a filter needs taps, and a step of 1 or 2, for two or three axes")
        self.ndim, self.reduction = len(taps), reduction
        self.all_taps = np.concatenate(taps, dtype=np.float32)
        self.axes[0] = untouched(1)
        cdef Py_ssize_t first = 0
        for axis, (own, step) in enumerate(zip(taps, steps, strict=True), 3 - self.ndim):
            self.axes[axis] = Axis(0, 0, step, len(own), &self.all_taps[first])
            first += len(own)
        # One pass reads every pair of the first two axes' taps.
        self.in_two_passes = self.axes[0].n_taps > 1 and self.axes[1].n_taps > 3

    cdef int apply(
        self, const float *source, const Py_ssize_t *shape, float *between, float *out,
        int n_threads,
    ) except -1 nogil:
        """`between` holds the first of two passes."""
        cdef Axis axes[3]
        axes[0] = sized(self.axes[0], shape[0])
        if self.in_two_passes:
            axes[1], axes[2] = untouched(shape[1]), untouched(shape[2])
            filter_plane(source, between, axes, self.reduction, n_threads)
            source, axes[0] = between, untouched(axes[0].out_size)
        axes[1], axes[2] = sized(self.axes[1], shape[1]), sized(self.axes[2], shape[2])
        return filter_plane(source, out, axes, self.reduction, n_threads)

    def __call__(self, plane, int n_threads):
        plane = np.ascontiguousarray(plane, np.float32)
        if plane.ndim != self.ndim or not plane.size:
            raise ValueError(f"a {self.ndim}-D filter does not fit the shape {plane.shape}")
        cdef Py_ssize_t[3] shape = (1, *plane.shape)[self.ndim - 2:]
        sizes = [sized(self.axes[axis], shape[axis]).out_size for axis in range(3)]
        result = empty(sizes[3 - self.ndim:], np.float32)
        first_pass = empty((sizes[0] * self.in_two_passes, shape[1], shape[2]), np.float32)
        cdef float *source = <float *>start_of(plane)
        cdef float *between = <float *>start_of(first_pass)
        cdef float *out = <float *>start_of(result)
        with nogil:
            self.apply(source, shape, between, out, n_threads)
        return result
