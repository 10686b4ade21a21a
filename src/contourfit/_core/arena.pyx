"""Memory for code that runs without the GIL, and learns its sizes only as it goes."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from contourfit._core.memory cimport LARGE, empty

import numpy as np

cdef enum:
    LINK = 16  # bytes before each block, for the address of the one before


cdef class Arena:
    """Hands out blocks, and frees them all when it dies. It serves one thread."""

    def __cinit__(self):
        self.arrays = []

    def __dealloc__(self):
        cdef void *block
        while self.last_block:
            block, self.last_block = self.last_block, (<void **>self.last_block)[0]
            free(block)

    cdef void *take(self, Py_ssize_t count, size_t size) except NULL nogil:
        cdef void *block = malloc(LINK + count * size) if count * size < LARGE else NULL
        if not block:
            return self.take_array(count * size)  # which also reports a lack of memory
        (<void **>block)[0], self.last_block = self.last_block, block
        return <char *>block + LINK

    cdef void *zeros(self, Py_ssize_t count, size_t size) except NULL nogil:
        return memset(self.take(count, size), 0, count * size)

    cdef void *take_array(self, size_t n_bytes) except NULL with gil:
        self.arrays.append(block := empty([n_bytes], np.uint8))
        return start_of(block)


cdef void *start_of(array) except NULL:
    """Where a C-contiguous array's values are, for as long as the caller keeps the array."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void *start = view.buf
    PyBuffer_Release(&view)
    return start


cdef void *address(array, shape, dtype) except? NULL:
    """`start_of` an array that must have this shape and type; NULL for None."""
    if array is None:
        return NULL
    if array.shape != shape or array.dtype != dtype:
        raise ValueError(f"expected a {np.dtype(dtype)} array of shape {shape}")
    return start_of(array)  # which refuses one that is not C-contiguous


cdef object copied(const void *values, shape, dtype):
    """A new array of these values."""
    array = np.empty(shape, dtype)
    memcpy(start_of(array), values, array.nbytes)
    return array
