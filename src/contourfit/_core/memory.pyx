"""Large arrays that take over the pages of those just freed.

The system clears every page that it hands out, which costs as much as a filter does and hardly
gains from threads. So freed pages are kept as *spares*. They never raise the peak of this module's
memory, the system may take them back, and the next garbage collection gives them up.
"""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo

from math import prod

import numpy as np

cdef extern from "pages.h":
    enum: CF_GRAIN
    char *cf_map(size_t size)
    void cf_unmap(char *start, size_t size)
    void cf_offer(char *start, size_t size)

cdef enum:
    MOST_SPARES = 64

cdef struct Stretch:
    char *start
    size_t size

# No Python runs while these change, so a collection cannot come between. The GIL or, in a build
# without one, a critical section on `guard` keeps other threads out.
cdef Stretch[MOST_SPARES] spares
cdef int n_spares = 0
cdef bint is_watched = False
cdef object guard = object()


cdef Stretch remove_spare(int index) noexcept:
    global n_spares
    cdef Stretch removed = spares[index]
    n_spares -= 1
    spares[index] = spares[n_spares]
    return removed


cdef void add_spare(Stretch new) noexcept:
    """Join it to the spares on either side."""
    global n_spares
    cdef int index
    for index in reversed(range(n_spares)):
        if spares[index].start + spares[index].size == new.start:
            new = Stretch(spares[index].start, spares[index].size + new.size)
            remove_spare(index)
        elif new.start + new.size == spares[index].start:
            new.size += remove_spare(index).size
    if n_spares == MOST_SPARES:
        cf_unmap(new.start, new.size)
    else:
        spares[n_spares], n_spares = new, n_spares + 1


cdef void give_up(size_t size) noexcept:
    """Return at least this many bytes of spares to the system, or all."""
    while size and n_spares:
        spare = remove_spare(0)
        cf_unmap(spare.start, spare.size)
        size -= min(size, spare.size)


cdef char *take(size_t size) noexcept:
    """From the smallest spare that is large enough, or else new pages in place of spares."""
    cdef int index, best = -1
    for index in range(n_spares):
        if size <= spares[index].size and (best < 0 or spares[index].size < spares[best].size):
            best = index
    if best < 0:
        give_up(size)
        return cf_map(size)
    spare = remove_spare(best)
    if size < spare.size:
        add_spare(Stretch(spare.start + size, spare.size - size))
    return spare.start


cdef class Watch:
    """Garbage from the start, so that it ends with the next collection."""

    cdef object itself

    def __cinit__(self):
        self.itself = self

    def __dealloc__(self):
        global is_watched
        with cython.critical_section(guard):
            is_watched = False
            give_up(<size_t>-1)


cdef class Block:
    cdef Stretch own

    def __cinit__(self, size_t size):
        self.own.size = (size + CF_GRAIN - 1) // CF_GRAIN * CF_GRAIN
        with cython.critical_section(guard):
            self.own.start = take(self.own.size)

    def __getbuffer__(self, Py_buffer *view, int flags):
        PyBuffer_FillInfo(view, self, self.own.start, self.own.size, False, flags)

    def __dealloc__(self):
        global is_watched
        cdef bint was_watched
        if self.own.start:
            cf_offer(self.own.start, self.own.size)
            with cython.critical_section(guard):
                add_spare(self.own)
                was_watched, is_watched = is_watched, True
            if not was_watched:
                Watch()


cpdef empty(shape, dtype):
    """`np.empty`, for a shape that is a sequence and a scalar type."""
    count = prod(shape)
    if LARGE // 8 <= count < 1 << 56 and (size := count * np.dtype(dtype).itemsize) >= LARGE:
        block = Block(size)
        if block.own.start:
            return np.ndarray(shape, dtype, block)
    return np.empty(shape, dtype)  # which also reports a lack of memory
