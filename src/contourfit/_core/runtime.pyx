"""What the compiled core was built with, and what it may use."""

from cpython.pycapsule cimport PyCapsule_New

cdef extern from "isa.h":
    int cf_isa()
    const char *cf_isa_name(int)

cdef extern from *:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define CF_OPENMP_THREADS omp_get_max_threads()
    #else
    #define CF_OPENMP_THREADS 0
    #endif
    """
    int CF_OPENMP_THREADS

INSTRUCTION_SET = cf_isa_name(cf_isa()).decode()

cdef long gil_taken = 0  # see csrc/gil.h
GIL_TAKEN = PyCapsule_New(&gil_taken, "contourfit._core.runtime.GIL_TAKEN", NULL)


def stop_holding_gil():
    """Say that this thread is about to end or to wait, so that no other spins for it."""
    global gil_taken
    gil_taken = 0


def openmp_threads():
    """OpenMP's limit for the calling thread, or 0 in a build without OpenMP."""
    return CF_OPENMP_THREADS
