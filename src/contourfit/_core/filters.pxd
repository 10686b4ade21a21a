cdef extern from "filters.h":
    ctypedef enum cf_reduction:
        CF_WEIGHTED_SUM, CF_MINIMUM, CF_MAXIMUM

cdef struct Axis:
    Py_ssize_t size, out_size, step, n_taps
    const float *taps


cdef inline Axis sized(Axis axis, Py_ssize_t size) noexcept nogil:
    axis.size, axis.out_size = size, size if axis.step == 1 else size // 2 + 1
    return axis


cdef bint filter_rows(
    const float *source, float *out, const Axis *axes, cf_reduction reduction,
    Py_ssize_t first, Py_ssize_t stop,
) noexcept nogil

cdef int filter_plane(
    const float *source, float *out, const Axis *axes, cf_reduction reduction, int n_threads
) except -1 nogil

cdef class Filter:
    cdef readonly int ndim
    cdef float[::1] all_taps
    cdef Axis axes[3]  # but for their sizes
    cdef cf_reduction reduction
    cdef bint in_two_passes

    cdef int apply(
        self, const float *source, const Py_ssize_t *shape, float *between, float *out,
        int n_threads,
    ) except -1 nogil
