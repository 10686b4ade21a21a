cdef extern from "parallel.h" nogil:
    ctypedef Py_ssize_t (*cf_task)(void *, Py_ssize_t, Py_ssize_t, int) noexcept nogil

    Py_ssize_t cf_share(cf_task task, void *job, Py_ssize_t count, Py_ssize_t least, int n_threads)
