# A simple pass over fewer pixels than this keeps the GIL. In a batch, handing it over and back
# would take longer than the work.
cdef enum:
    BRIEF = 1 << 14

cdef extern from "parallel.h" nogil:
    enum: CF_MOST_THREADS
    ctypedef Py_ssize_t (*cf_task)(void *, Py_ssize_t, Py_ssize_t, int) noexcept nogil

    Py_ssize_t cf_share(cf_task task, void *job, Py_ssize_t count, Py_ssize_t least, int n_threads)


cdef inline void share_pixels(
    cf_task task, void *job, Py_ssize_t count, Py_ssize_t least, int n_threads
) noexcept:
    """`cf_share` for a caller that holds the GIL, which it releases unless the pass is `BRIEF`."""
    if count < BRIEF:
        task(job, 0, count, 0)
    else:
        with nogil:
            cf_share(task, job, count, least, n_threads)
