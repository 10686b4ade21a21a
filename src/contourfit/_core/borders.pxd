from libc.stdint cimport int32_t

from contourfit._core.arena cimport Arena
from contourfit._core.flow cimport Map

# What is left after merging. A region is numbered as one of its basins, its root.
cdef struct Regions:
    const int32_t *roots  # of each basin
    # Region r borders on neighbours[starts[r]:starts[r + 1]].
    const int32_t *starts
    const int32_t *neighbours


cdef int merge(
    const int32_t *basins, int32_t n_basins, Map density, float floor, Regions *regions,
    Arena arena, int n_threads,
) except -1 nogil
