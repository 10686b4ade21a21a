"""Kernel sums for other extensions, without the GIL.

`EdgeDensity.kernel_sum` is a `KernelSum`. It never changes, so many threads may call `at`.
"""

cdef struct Sum:
    double log_density
    double row_shift, col_shift  # the step of the fixed-point iteration


cdef class KernelSum:
    cdef readonly object points, weights, variances, cutoff
    cdef object memory
    cdef void *samples

    cdef Sum at(self, double row, double col) noexcept nogil


# `at`, for each of n rows and columns, on several threads.
cdef void sum_at_each(
    KernelSum samples, const double *points, Py_ssize_t n, Sum *sums, int n_threads
) noexcept nogil
