from libc.stdint cimport int32_t

from contourfit._core.arena cimport Arena

cdef struct Map:
    const float *values
    Py_ssize_t height, width


cdef int32_t find_basins(
    Map density, float floor, int32_t *out, Arena arena, int n_threads
) except -1 nogil
cdef void look_up(int32_t *keys, Py_ssize_t length, const int32_t *table) noexcept nogil
