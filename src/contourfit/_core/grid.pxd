"""csrc/primal_dual.h, which explains it all."""

from libc.stdint cimport int32_t, uint8_t, uint32_t


cdef extern from "primal_dual.h" nogil:
    const Py_ssize_t CF_RUN

    ctypedef struct cf_arrays:
        const float *cost
        const float *weights
        const float *start
        const uint8_t *valid
        const int32_t *seeds
        float *field
        uint8_t *mask

    ctypedef struct cf_block:
        double gap, perimeter, data, area
        Py_ssize_t n_listed

    ctypedef struct cf_grid:
        int ndim, row_axis
        bint is_thin
        Py_ssize_t size[3]
        Py_ssize_t stride[3]
        Py_ssize_t row_stride, plane_stride, row_size, layer_size, block_size, n_pixels, origin
        float slope[3]
        cf_arrays arrays
        const float *start_dual
        float offset, cost_scale, weight_scale, settled_gap, sigma
        bint may_rest
        float *state
        float *extrapolated
        float *cost
        float *weight
        uint8_t *inside
        uint8_t *ends_row
        uint8_t *unsettled
        uint8_t *active
        uint8_t *changed
        float *gap
        float *perimeter
        uint32_t *listed
        float *row_ends
        cf_block *blocks

    ctypedef struct cf_floats:
        const float *start
        Py_ssize_t count

    ctypedef void (*cf_kernel)(const cf_grid *, Py_ssize_t, Py_ssize_t, cf_floats) noexcept nogil

    ctypedef struct cf_primal_dual:
        cf_kernel load, activate, descend, ascend, measure, store

    const cf_primal_dual *cf_primal_dual_select()
