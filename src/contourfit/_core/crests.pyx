"""Sub-pixel crests of a map of edge strengths, weighted by their length and their clarity."""

from libc.math cimport sqrt
from libc.stdint cimport uint8_t

from contourfit._core.arena cimport Arena, copied
from contourfit._core.parallel cimport cf_share

cdef enum:
    PIXELS_PER_THREAD = 1 << 15  # at least; enough to outweigh waking it
    GLIMPSE = 16384  # about the most pixels that the noise is judged on
    CELL = 4  # pixels; a crest is compared with those in its own cell and the eight around
    SPECK = 30  # so few crests, however strong, do not set the scale

cdef double FULL_WEIGHT_NOISE = 6  # in standard deviations
cdef double FULL_WEIGHT_LOCAL = 0.7  # of the strongest crest nearby
cdef double LEAST_CLARITY = 0.55

cdef struct Strength:
    const float *values
    const uint8_t *valid  # or NULL
    Py_ssize_t height, width

cdef struct Crest:
    double row, col, length
    float height

cdef struct Noise:
    double level, spread


cdef float ranked(float *values, Py_ssize_t n, Py_ssize_t rank) noexcept nogil:
    """Partition the values about the one of this rank, and return it; Hoare's selection."""
    cdef Py_ssize_t low = 0, high = n - 1, i, j
    cdef float pivot
    while low < high:
        i, j, pivot = low, high, values[rank]
        while i <= j:
            while values[i] < pivot:
                i += 1
            while pivot < values[j]:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = i if j < rank else low, j if rank < i else high
    return values[rank]


cdef int measure_noise(Strength map, bint is_signed, Noise *noise, Arena arena) except -1 nogil:
    """Judge from the weakest third of the map."""
    cdef Py_ssize_t size = map.height * map.width, inside = size, i, n = 0
    if map.valid:
        for i in range(size):
            inside -= not map.valid[i]
    cdef Py_ssize_t step = inside // GLIMPSE | 1
    cdef Py_ssize_t n_steps = (size + step - 1) // step
    cdef float *values = <float *>arena.take(min(n_steps, inside), sizeof(float))
    for i in range(n_steps):
        if not map.valid or map.valid[i * step]:
            values[n], n = abs(map.values[i * step]), n + 1
    cdef double high = ranked(values, n, n * 3 // 10) if n else 0
    cdef double low = ranked(values, n * 3 // 10 + 1, n // 10) if n else 0
    # By Rayleigh's law, which a gradient's length follows in noise, unless the map is signed.
    noise.spread = high / 0.385 if is_signed else (high - low) / 0.386
    noise.level = 0 if is_signed else low - 0.459 * noise.spread
    return 0


cdef Py_ssize_t scan_row(Strength map, Py_ssize_t row, float floor, Crest *out) noexcept nogil:
    """Count a row's crests, and describe them in `out` unless that is null.

    A pixel is on a crest if it is a maximum along the axis in which the map bends most. The two
    bends are as cos² and sin² of the crest's direction, which gives its length in this pixel.
    """
    cdef Py_ssize_t width = map.width, col, n = 0
    cdef const float *here = map.values + row * width
    cdef const float *above = here - width * (row > 0)
    cdef const float *below = here + width * (row < map.height - 1)
    cdef double value, before, after, left, right, bend, other_bend, offset
    cdef bint across_rows
    for col in range(width):
        if not here[col] > floor or map.valid and not map.valid[row * width + col]:
            continue
        value, before, after = here[col], above[col], below[col]
        left, right = here[max(col - 1, 0)], here[min(col + 1, width - 1)]
        bend, other_bend = 2 * value - before - after, 2 * value - left - right
        across_rows = bend >= other_bend
        if not across_rows:
            before, after, bend, other_bend = left, right, other_bend, bend
        if not (value > before and value >= after):
            continue
        if row == map.height - 1 if across_rows else col == width - 1:
            continue
        if out:
            offset = (after - before) / (2 * bend)
            out[n] = Crest(
                row + offset * across_rows, col + offset * (not across_rows),
                sqrt(1 + max(other_bend, 0) / bend), here[col],
            )
        n += 1
    return n


cdef struct Scan:
    Strength map
    float floor
    Py_ssize_t *starts  # each row's first crest
    Crest *crests  # NULL while they are counted


cdef Py_ssize_t scan_rows(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Scan *job = <Scan *>context
    cdef Py_ssize_t row
    for row in range(first, stop):
        if not job.crests:
            job.starts[row + 1] = scan_row(job.map, row, job.floor, NULL)
        elif job.starts[row + 1] > job.starts[row]:
            scan_row(job.map, row, job.floor, job.crests + job.starts[row])
    return 0


cdef Crest *scan(
    Strength map, float floor, Py_ssize_t *count, Arena arena, int n_threads
) except NULL nogil:
    cdef Py_ssize_t *starts = <Py_ssize_t *>arena.zeros(map.height + 1, sizeof(Py_ssize_t))
    cdef Py_ssize_t row, least = PIXELS_PER_THREAD // max(map.width, 1)
    cdef Scan job = Scan(map, floor, starts, NULL)
    cf_share(scan_rows, &job, map.height, least, n_threads)
    for row in range(map.height):
        starts[row + 1] += starts[row]
    count[0] = starts[map.height]
    job.crests = <Crest *>arena.take(count[0], sizeof(Crest))
    cf_share(scan_rows, &job, map.height, least, n_threads)
    return job.crests


cdef inline Py_ssize_t cell_along(double position, Py_ssize_t size) noexcept nogil:
    """Counted from 1, which leaves a ring of empty cells."""
    return 1 + (<Py_ssize_t>min(position + 0.5, size) if position > 0 else 0) // CELL


cdef Py_ssize_t weigh(
    Strength map, const Crest *crests, Py_ssize_t n, Noise noise, double threshold, double *points,
    double *weights, Arena arena,
) except -1 nogil:
    """Write the crests that are clear enough, and count them."""
    cdef Py_ssize_t across = map.width // CELL + 3, i, k, cell, kept = 0
    cdef float *tops = <float *>arena.zeros((map.height // CELL + 3) * across, sizeof(float))
    cdef Py_ssize_t *cells = <Py_ssize_t *>arena.take(n, sizeof(Py_ssize_t))
    cdef float *heights = <float *>arena.take(n, sizeof(float))
    for i in range(n):
        heights[i] = crests[i].height - noise.level
        cells[i] = cell = (
            cell_along(crests[i].row, map.height) * across + cell_along(crests[i].col, map.width)
        )
        tops[cell] = max(tops[cell], heights[i])
    cdef double strong = ranked(heights, n, max(n - max(n // 50, SPECK), 0)) if n else 0
    cdef double least = max(FULL_WEIGHT_NOISE * noise.spread, threshold * strong), full, clarity
    for i in range(n):
        full = least
        for k in range(9):
            full = max(full, FULL_WEIGHT_LOCAL * tops[cells[i] + (k // 3 - 1) * across + k % 3 - 1])
        clarity = min((crests[i].height - noise.level) / full, 1)
        if clarity > LEAST_CLARITY:
            points[2 * kept], points[2 * kept + 1] = crests[i].row, crests[i].col
            weights[kept], kept = clarity * crests[i].length, kept + 1
    return kept


def find(
    const float[:, ::1] strength, const uint8_t[:, ::1] valid, double threshold, bint is_signed,
    double most_noise, int n_threads,
):
    """Return the crests of a continuous edge map, and the length of edge that each stands for.

    A crest has full weight if it stands well above the noise, is not dwarfed by one nearby, and
    reaches `threshold` times the frame's strong edges. The noise of a signed map is about 0.
    """
    cdef Strength map = Strength(&strength[0, 0], NULL, strength.shape[0], strength.shape[1])
    if valid is not None:
        if (valid.shape[0], valid.shape[1]) != (map.height, map.width):
            raise ValueError("the region and the edge map differ in shape")
        map.valid = &valid[0, 0]
    cdef Arena arena = Arena()
    cdef Noise noise
    cdef Py_ssize_t n
    with nogil:
        measure_noise(map, is_signed, &noise, arena)
        if noise.spread > most_noise:
            noise = Noise(0, most_noise)
        floor = noise.level + noise.spread * FULL_WEIGHT_NOISE * LEAST_CLARITY
        crests = scan(map, <float>floor, &n, arena, n_threads)
        points = <double *>arena.take(2 * n, sizeof(double))
        weights = <double *>arena.take(n, sizeof(double))
        n = weigh(map, crests, n, noise, threshold, points, weights, arena)
    return copied(points, (n, 2), float), copied(weights, n, float)
