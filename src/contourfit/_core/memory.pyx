"""Large arrays that take over the pages of those just freed.

The system clears every page that it hands out, which costs as much as a filter does and hardly
gains from threads. So freed pages are kept as *spares*. They never raise the peak of this module's
memory, the system may take most of them back, and the next garbage collection gives them up.
"""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo

from math import prod
from sys import maxsize

import numpy as np

cdef extern from "pages.h":
    enum: CF_GRAIN, CF_HUGE_PAGE
    ctypedef struct Stretch "cf_pages":
        char *start
        size_t size
    char *cf_map(size_t size)
    void cf_unmap(char *start, size_t size)
    bint cf_recycle(Stretch old, Stretch *room)
    bint cf_may_hold()
    void cf_offer(Stretch all)

cdef enum:
    MOST_SPARES = 64
    MOST_BYTES = 1 << 30  # of all spares together
    # Spares beyond this are offered to the system. An offer interrupts every thread of the process
    # for each huge page, which costs two threads 3% of an image's time.
    UNOFFERED_BYTES = 1 << 27

# No Python runs while these change, so a collection cannot come between. The GIL or, in a build
# without one, a critical section on `guard` keeps other threads out.
cdef Stretch[MOST_SPARES] spares
cdef int n_spares = 0
cdef object guard = object()


cdef Stretch remove_spare(int index) noexcept:
    global n_spares
    cdef Stretch removed = spares[index]
    n_spares -= 1
    spares[index] = spares[n_spares]
    return removed


cdef size_t spare_bytes() noexcept:
    cdef size_t total = 0
    cdef int index
    for index in range(n_spares):
        total += spares[index].size
    return total


cdef void add_spare(Stretch new) noexcept:
    """Join it to the spares on either side, and keep as much as there is room for."""
    global n_spares
    cdef int index
    for index in reversed(range(n_spares)):
        if spares[index].start + spares[index].size == new.start:
            new = Stretch(spares[index].start, spares[index].size + new.size)
            remove_spare(index)
        elif new.start + new.size == spares[index].start:
            new.size += remove_spare(index).size
    cdef size_t room = (MOST_BYTES - spare_bytes()) * (n_spares < MOST_SPARES)
    if new.size > room:
        cf_unmap(new.start + room, new.size - room)
    if room:
        spares[n_spares], n_spares = Stretch(new.start, min(new.size, room)), n_spares + 1


cdef Stretch gather(size_t size) noexcept:
    """Make all spares one stretch of at least this size. Its start is NULL on failure."""
    size = max(size, spare_bytes())
    cdef Stretch whole = Stretch(cf_map(size), size)
    cdef Stretch room = Stretch(whole.start, size if whole.start else 0)
    while n_spares:
        if not cf_recycle(remove_spare(0), &room):
            cf_unmap(whole.start, room.start - whole.start - CF_HUGE_PAGE)
            cf_unmap(room.start, room.size)
            whole = room = Stretch(NULL, 0)
    return whole


cdef char *take(size_t size) noexcept:
    """From the smallest spare that is large enough, or else from all of them together."""
    cdef int index, best = -1
    for index in range(n_spares):
        if size <= spares[index].size and (best < 0 or spares[index].size < spares[best].size):
            best = index
    spare = gather(size) if best < 0 else remove_spare(best)
    if spare.start and size < spare.size:
        add_spare(Stretch(spare.start + size, spare.size - size))
    return spare.start


cdef class Watch:
    """Garbage from the start, so that it ends with the next collection."""

    cdef object itself

    def __cinit__(self):
        self.itself = self

    def __dealloc__(self):
        with cython.critical_section(guard):
            while n_spares:
                spare = remove_spare(0)
                cf_unmap(spare.start, spare.size)


cdef class Block:
    cdef Stretch own

    def __cinit__(self, size_t size):
        self.own.size = (size + CF_GRAIN - 1) // CF_GRAIN * CF_GRAIN
        with cython.critical_section(guard):
            self.own.start = take(self.own.size)

    def __getbuffer__(self, Py_buffer *view, int flags):
        PyBuffer_FillInfo(view, self, self.own.start, self.own.size, False, flags)

    def __dealloc__(self):
        if self.own.start and cf_may_hold():
            with cython.critical_section(guard):
                if spare_bytes() + self.own.size > UNOFFERED_BYTES:
                    cf_offer(self.own)
                add_spare(self.own)
            Watch()  # an earlier one may have been frozen
        elif self.own.start:
            cf_unmap(self.own.start, self.own.size)


cpdef empty(shape, dtype):
    """`np.empty`, for a shape that is a sequence and a scalar type."""
    count = prod(shape)
    if count >= LARGE // 8 and LARGE <= (size := count * np.dtype(dtype).itemsize) < maxsize:
        block = Block(size)
        if block.own.start:
            return np.ndarray(shape, dtype, block)
    return np.empty(shape, dtype)  # which also reports a lack of memory
