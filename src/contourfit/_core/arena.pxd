cdef class Arena:
    cdef void *last_block
    cdef list arrays

    cdef void *take(self, Py_ssize_t count, size_t size) except NULL nogil
    cdef void *zeros(self, Py_ssize_t count, size_t size) except NULL nogil
    cdef void *take_array(self, size_t n_bytes) except NULL with gil


cdef void *start_of(array) except NULL
cdef void *address(array, shape, dtype) except? NULL
cdef object copied(const void *values, shape, dtype)
