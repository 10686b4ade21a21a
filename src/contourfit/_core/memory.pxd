cdef enum:
    LARGE = 1 << 22  # bytes; malloc reuses smaller blocks by itself

cpdef empty(shape, dtype)
