from libc.stdint cimport uint8_t

from contourfit._core.arena cimport Arena


cdef int measure(
    const uint8_t *mask, const Py_ssize_t *shape, const double *spacing, int ndim, float *out,
    Py_ssize_t *sources, Arena arena, int n_threads,
) except -1 nogil
