"""A watershed in linear time. Images are flat, with a border of zeros, and of any dimension.

Threads climb slabs of the image. A path that leaves its slab ends a *part* of a basin, and the
parts are then joined. Basins are numbered by their first pixels, so the cuts leave no trace.
"""

from libc.stdint cimport int32_t, uint16_t
from libc.string cimport memcpy

from contourfit._core.arena cimport Arena, copied
from contourfit._core.flow cimport look_up
from contourfit._core.memory cimport empty
from contourfit._core.parallel cimport cf_share

import numpy as np

cdef extern from "basins.h" nogil:
    enum: CF_GROUP, CF_PEAK
    ctypedef struct cf_neighbours:
        Py_ssize_t count
        const Py_ssize_t *offsets
        const float *inverse_lengths
    ctypedef struct cf_basins:
        void (*step_uphill)(
            const float *, const cf_neighbours *, int32_t *, Py_ssize_t
        ) noexcept nogil
        void (*mark_divides)(
            const int32_t *, const cf_neighbours *, uint16_t *, Py_ssize_t
        ) noexcept nogil
    const cf_basins *cf_basins_select()

cdef const cf_basins *kernels = cf_basins_select()

cdef enum:
    PIXELS_PER_THREAD = 1 << 15  # at least; enough to outweigh waking it
    SLABS_PER_THREAD = 8  # at most
    SLAB_LAYERS = 16  # at least, or too many paths would leave their slabs
    RECENT = 1024  # slots for the pairs of basins last seen

SLACK = CF_GROUP

cdef struct Climb:  # over whole groups of pixels, and indexed from the first inside the border
    const float *height
    int32_t *basins
    cf_neighbours around
    Py_ssize_t n_groups, n_slabs
    Py_ssize_t *parts_before  # each slab, and then the total
    Py_ssize_t *ends  # for each part, its peak or the first pixel beyond its slab
    int32_t *numbers  # each part's basin
    uint16_t *marks


cdef inline Py_ssize_t slab_start(const Climb *job, Py_ssize_t slab) noexcept nogil:
    return job.n_groups * slab // job.n_slabs * CF_GROUP


cdef inline Py_ssize_t next_pixel(const Climb *job, Py_ssize_t i) noexcept nogil:
    return i if job.basins[i] == CF_PEAK else i + job.around.offsets[-1 - job.basins[i]]


cdef Py_ssize_t find_steps(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    """Also count each slab's parts."""
    cdef Climb job = (<Climb *>context)[0]
    cdef Py_ssize_t slab, low, high, i, reach = -job.around.offsets[0], count, n_groups
    for slab in range(first, stop):
        low, high, count = slab_start(&job, slab), slab_start(&job, slab + 1), 0
        n_groups = (high - low) // CF_GROUP
        kernels.step_uphill(job.height + low, &job.around, job.basins + low, n_groups)
        for i in range(low, high):
            count += job.basins[i] == CF_PEAK
        i = low
        while i < high:  # only those near an end can leave
            count += job.basins[i] < 0 and not low <= next_pixel(&job, i) < high
            i = max(i + 1, high - reach) if i == low + reach else i + 1
        job.parts_before[slab + 1] = count
    return 0


cdef Py_ssize_t find_parts(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    """Replace each step by the part that it leads to, numbered from 1."""
    cdef Climb job = (<Climb *>context)[0]
    cdef Py_ssize_t slab, low, high, i, j, ahead
    cdef int32_t count, part
    for slab in range(first, stop):
        low, high = slab_start(&job, slab), slab_start(&job, slab + 1)
        count = <int32_t>job.parts_before[slab]
        for i in range(low, high):
            if job.basins[i] >= 0:
                continue
            j = i
            while job.basins[j] < 0:
                ahead = next_pixel(&job, j)
                if ahead == j or not low <= ahead < high:
                    count += 1
                    job.basins[j], job.ends[count] = count, ahead
                else:
                    j = ahead
            part, j = job.basins[j], i
            while job.basins[j] < 0:
                ahead = next_pixel(&job, j)
                job.basins[j], j = part, ahead
    return 0


cdef int32_t join_parts(const Climb *job, float *peaks) noexcept nogil:
    """Give each part the basin of the peak that it leads to, and count the basins."""
    cdef int32_t count = 0, first, part, basin
    for first in range(1, job.parts_before[job.n_slabs] + 1):
        part = first
        while not job.numbers[part] and job.basins[job.ends[part]] != part:
            part = job.basins[job.ends[part]]
        if not job.numbers[part]:
            count += 1
            job.numbers[part], peaks[count] = count, job.height[job.ends[part]]
        basin, part = job.numbers[part], first
        while not job.numbers[part]:
            job.numbers[part], part = basin, job.basins[job.ends[part]]
    return count


cdef Py_ssize_t number_pixels(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Climb *job = <Climb *>context
    cdef Py_ssize_t low = slab_start(job, first)
    look_up(job.basins + low, slab_start(job, stop) - low, job.numbers)
    return 0


cdef Py_ssize_t mark_divides(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Climb *job = <Climb *>context
    basins = job.basins + first * CF_GROUP
    kernels.mark_divides(basins, &job.around, job.marks + first, stop - first)
    return 0


cdef struct Divides:
    Py_ssize_t count, room
    int32_t *pairs
    float *saddles


cdef int make_room(Divides *found, Py_ssize_t more, Arena arena) except -1 nogil:
    cdef Divides old = found[0]
    if old.count + more > old.room:
        found.room = 2 * old.room + more
        found.pairs = <int32_t *>arena.take(2 * found.room, sizeof(int32_t))
        found.saddles = <float *>arena.take(found.room, sizeof(float))
        if old.count:
            memcpy(found.pairs, old.pairs, 2 * old.count * sizeof(int32_t))
            memcpy(found.saddles, old.saddles, old.count * sizeof(float))
    return 0


cdef int survey(const Climb *job, Divides *found, Arena arena) except -1 nogil:
    """List the pairs of basins that meet at the marked pixels, in the order of those."""
    cdef Py_ssize_t *recent = <Py_ssize_t *>arena.zeros(RECENT, sizeof(Py_ssize_t))  # row + 1
    cdef Py_ssize_t group, i, k, offset, slot, row
    cdef int32_t own, other, low, high
    for group in range(job.n_groups):
        if not job.marks[group]:
            continue
        make_room(found, CF_GROUP * job.around.count, arena)
        for i in range(group * CF_GROUP, (group + 1) * CF_GROUP):
            if not job.marks[group] >> i % CF_GROUP & 1:
                continue
            for k in range(job.around.count):
                offset = job.around.offsets[k]
                own, other = job.basins[i], job.basins[i + offset]
                if offset < 0 or other == own or other == 0:
                    continue
                low, high = min(own, other), max(own, other)
                slot = (<size_t>low * 37 + <size_t>high) % RECENT
                row = recent[slot] - 1
                if row < 0 or found.pairs[2 * row] != low or found.pairs[2 * row + 1] != high:
                    row, found.count = found.count, found.count + 1
                    found.pairs[2 * row], found.pairs[2 * row + 1] = low, high
                    found.saddles[row], recent[slot] = 0, row + 1
                found.saddles[row] = max(
                    found.saddles[row], min(job.height[i], job.height[i + offset])
                )
    return 0


def climb(
    const float[::1] height, const Py_ssize_t[::1] offsets, const float[::1] inverse_lengths,
    int n_threads,
):
    """Give each positive pixel the number of the peak that it climbs to, from 1.

    The offsets ascend, and `height` has SLACK more values than the image. Also returns the peaks'
    heights, pairs of basins that touch, and the heights where they do. A pair may be listed more
    than once; the greatest of its heights is its saddle.
    """
    if not 0 < inverse_lengths.shape[0] == offsets.shape[0] < -CF_PEAK - 1:
        raise ValueError("each offset needs a length")
    cdef Py_ssize_t reach = -offsets[0], size = height.shape[0] - CF_GROUP, slab, n_parts
    cdef Climb job
    job.n_groups = max(size - 2 * reach + CF_GROUP - 1, 0) // CF_GROUP
    cdef Py_ssize_t stop = reach + job.n_groups * CF_GROUP
    cdef int32_t[::1] basins = empty([height.shape[0]], np.int32)
    basins[:reach] = 0
    basins[stop:] = 0
    job.height, job.basins = &height[reach], &basins[reach]
    job.around = cf_neighbours(offsets.shape[0], &offsets[0], &inverse_lengths[0])
    n_threads = max(min(n_threads, size // PIXELS_PER_THREAD), 1)
    job.n_slabs = 1 if n_threads == 1 else n_threads * min(
        max(size // (n_threads * SLAB_LAYERS * reach), 1), SLABS_PER_THREAD
    )
    cdef Arena arena = Arena()
    cdef Divides divides = Divides(0, 0, NULL, NULL)
    cdef float *peaks
    cdef int32_t count
    with nogil:
        job.parts_before = <Py_ssize_t *>arena.zeros(job.n_slabs + 1, sizeof(Py_ssize_t))
        cf_share(find_steps, &job, job.n_slabs, 1, n_threads)
        for slab in range(job.n_slabs):
            job.parts_before[slab + 1] += job.parts_before[slab]
        n_parts = job.parts_before[job.n_slabs]
        job.ends = <Py_ssize_t *>arena.take(n_parts + 1, sizeof(Py_ssize_t))
        job.numbers = <int32_t *>arena.zeros(n_parts + 1, sizeof(int32_t))
        peaks = <float *>arena.zeros(n_parts + 1, sizeof(float))
        cf_share(find_parts, &job, job.n_slabs, 1, n_threads)
        count = join_parts(&job, peaks)
        if count < n_parts:
            cf_share(number_pixels, &job, job.n_slabs, 1, n_threads)
        job.marks = <uint16_t *>arena.take(job.n_groups, sizeof(uint16_t))
        cf_share(mark_divides, &job, job.n_groups, PIXELS_PER_THREAD // CF_GROUP, n_threads)
        make_room(&divides, 1, arena)
        survey(&job, &divides, arena)
    return (
        basins.base[:size],
        copied(peaks, count + 1, np.float32),
        copied(divides.pairs, (divides.count, 2), np.int32),
        copied(divides.saddles, divides.count, np.float32),
    )
