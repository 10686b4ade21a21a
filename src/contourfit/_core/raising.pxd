"""Raising from code that runs without the GIL. Only these functions take it, and only when run."""

from cpython.exc cimport PyErr_CheckSignals


cdef inline int check_signals() except -1 with gil:
    """Let Ctrl-C through a long loop. Waiting for the GIL can be slow, so do this seldom."""
    return PyErr_CheckSignals()


cdef inline int refuse(const char *reason) except -1 with gil:
    raise ValueError(reason.decode())


cdef inline int run_out_of_memory() except -1 with gil:
    raise MemoryError
