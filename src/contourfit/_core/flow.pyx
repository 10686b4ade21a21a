"""The basins between a density's ridges, found in bands of rows that stay in the cache.

Within its band a pixel leads either to a peak, or to an exit: a pixel of the band above or below.
Following the exits then joins the bands.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint8_t
from libc.string cimport memset

from contourfit._core cimport distance
from contourfit._core.filters cimport CF_MAXIMUM, Axis, filter_plane
from contourfit._core.parallel cimport cf_share

cdef extern from "flow.h" nogil:
    enum: CF_COARSE, CF_PEAK
    ctypedef struct cf_flow:
        void (*relief_row)(
            const float *, const float *, const float *, float, float *, Py_ssize_t
        ) noexcept nogil
        void (*step_row)(
            const float *, const float *, const float *, int32_t *, Py_ssize_t
        ) noexcept nogil
        void (*look_up)(int32_t *, Py_ssize_t, const int32_t *) noexcept nogil
    const cf_flow *cf_flow_select()

cdef const cf_flow *kernels = cf_flow_select()

cdef enum:
    BAND = 64  # rows

cdef float[3] WINDOW = [1, 1, 1]
cdef double[2] UNIT_SPACING = [1, 1]


cdef void mark_below(const float *values, float floor, uint8_t *out, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = values[i] < floor


cdef int find_depths(
    Map density, float floor, Map *depths, Arena arena, int n_threads
) except -1 nogil:
    """The distance from the ridges at every CF_COARSE-th pixel, up to a node beyond the last."""
    cdef Map nodes = density
    cdef Axis axes[3]
    cdef Py_ssize_t row, step = 1
    while step < CF_COARSE:
        axes[0] = Axis(1, 1, 1, 1, &WINDOW[0])
        axes[1] = Axis(nodes.height, nodes.height // 2 + 1, 2, 3, &WINDOW[0])
        axes[2] = Axis(nodes.width, nodes.width // 2 + 1, 2, 3, &WINDOW[0])
        highest = <float *>arena.take(axes[1].out_size * axes[2].out_size, sizeof(float))
        filter_plane(nodes.values, highest, axes, CF_MAXIMUM, n_threads)
        nodes, step = Map(highest, axes[1].out_size, axes[2].out_size), 2 * step
    cdef Py_ssize_t[2] shape = [nodes.height + 1, nodes.width + 1]
    cdef uint8_t *clear = <uint8_t *>arena.take(shape[0] * shape[1], 1)
    memset(clear, 1, shape[0] * shape[1])
    for row in range(nodes.height):
        mark_below(nodes.values + row * nodes.width, floor, clear + row * shape[1], nodes.width)
    cdef float *values = <float *>arena.take(shape[0] * shape[1], sizeof(float))
    depths[0] = Map(values, shape[0], shape[1])
    return distance.measure(clear, shape, UNIT_SPACING, 2, values, NULL, arena, n_threads)


cdef inline Py_ssize_t relief_size(Py_ssize_t width) noexcept nogil:
    return width + CF_COARSE + 2


cdef void write_steps(
    Map density, Map depths, Py_ssize_t first, Py_ssize_t stop, float *relief, int32_t *steps
) noexcept nogil:
    cdef Py_ssize_t width = density.width, row, col
    cdef float *above = relief + 1
    cdef float *here = above + relief_size(width)
    cdef float *below = here + relief_size(width)
    for row in range(first - 1, stop + 1):
        above, here, below = here, below, above
        if 0 <= row < density.height:
            nodes = depths.values + row // CF_COARSE * depths.width
            kernels.relief_row(
                density.values + row * width, nodes, nodes + depths.width,
                <float>(row % CF_COARSE) / CF_COARSE, below, width,
            )
        else:
            for col in range(width):
                below[col] = -INFINITY
        (below - 1)[0] = below[width] = -INFINITY
        if row > first:
            kernels.step_row(above, here, below, steps + (row - 1 - first) * width, width)


cdef inline int32_t walk(
    int32_t *band, Py_ssize_t i, Py_ssize_t size, const Py_ssize_t *offsets, int32_t count
) noexcept nogil:
    """Give a path from pixel i its end, and return the new count of peaks."""
    cdef Py_ssize_t j = i + offsets[band[i]], width = offsets[CF_PEAK + 3]
    cdef int32_t end, step
    if <size_t>j < <size_t>size and band[j] < 0:
        band[i] = band[j]
        return count
    while 0 <= j < size and band[j] >= 0 and band[j] != CF_PEAK:
        j += offsets[band[j]]
    if not 0 <= j < size:
        end = -1 - (j + width if j < 0 else j - size + width)
    else:
        if band[j] == CF_PEAK:
            band[j] = -1 - (2 * width + count)
            count += 1
        end = band[j]
    while i != j:
        step, band[i] = band[i], end
        i += offsets[step]
    return count


cdef int32_t follow_steps(int32_t *band, Py_ssize_t size, Py_ssize_t width) noexcept nogil:
    """Replace each step by -1 - its end, and count the peaks.

    Ends are numbered: the row above the band, the row below it, and then the peaks. Sweeping
    against the steps means that most lead to a pixel that is already done.
    """
    cdef Py_ssize_t offsets[9]
    cdef Py_ssize_t i
    cdef int32_t count = 0
    for i in range(9):
        offsets[i] = (i // 3 - 1) * width + i % 3 - 1
    for i in range(size - 1, -1, -1):
        if band[i] > CF_PEAK:
            count = walk(band, i, size, offsets, count)
    for i in range(size):
        if band[i] >= 0:
            count = walk(band, i, size, offsets, count)
    return count


cdef struct Bands:
    Map density, depths
    float *reliefs  # three rows for each thread
    int32_t *ends  # of each pixel's path within its band, as `follow_steps` leaves them
    int32_t *n_peaks  # in each band
    int32_t **basins  # for each band, the basin of each of its ends, or -1 while that is unknown


cdef Py_ssize_t follow_bands(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Bands *job = <Bands *>context
    cdef Py_ssize_t width = job.density.width, band, top, bottom
    cdef float *relief = job.reliefs + 3 * thread * relief_size(width)
    for band in range(first, stop):
        top, bottom = band * BAND, min(band * BAND + BAND, job.density.height)
        write_steps(job.density, job.depths, top, bottom, relief, job.ends + top * width)
        job.n_peaks[band] = follow_steps(job.ends + top * width, (bottom - top) * width, width)
    return 0


cdef int32_t number_peaks(Bands *bands, Py_ssize_t n_bands, Arena arena) except -1 nogil:
    """Give each peak a basin, and count them."""
    cdef Py_ssize_t n_exits = 2 * bands.density.width, band, peak, size = 0
    for band in range(n_bands):
        size += n_exits + bands.n_peaks[band]
    cdef int32_t *table = <int32_t *>arena.take(size, sizeof(int32_t))
    cdef int32_t count = 0
    memset(table, -1, size * sizeof(int32_t))
    bands.basins = <int32_t **>arena.take(n_bands, sizeof(int32_t *))
    for band in range(n_bands):
        bands.basins[band] = table = table + n_exits + bands.n_peaks[band]  # ends are negative
        for peak in range(bands.n_peaks[band]):
            table[-1 - n_exits - peak], count = count, count + 1
    return count


cdef int32_t follow_exit(const Bands *bands, Py_ssize_t band, Py_ssize_t end) noexcept nogil:
    """Follow an end from band to band, and then again to note its basin along the way."""
    cdef Py_ssize_t width = bands.density.width, at, through
    cdef int32_t basin = -1
    for _ in range(2):
        at, through = band, end
        while bands.basins[at][through] < 0:
            bands.basins[at][through] = basin
            if through >= -width:
                at, through = at - 1, bands.ends[(at * BAND - 1) * width - 1 - through]
            else:
                at, through = at + 1, bands.ends[((at + 1) * BAND - 1) * width - 1 - through]
        basin = bands.basins[at][through]
    return basin


cdef void join_row(
    const Bands *bands, Py_ssize_t band, Py_ssize_t row, Py_ssize_t first_end
) noexcept nogil:
    """Find the basins of a band's exits into the row above or below it."""
    cdef const int32_t *ends = bands.ends + row * bands.density.width
    cdef int32_t *basins = bands.basins[band] + first_end
    cdef int32_t basin = -1
    cdef Py_ssize_t col
    for col in range(bands.density.width):
        if col == 0 or ends[col] != ends[col - 1]:
            basin = follow_exit(bands, row // BAND, ends[col])
        basins[-col] = basin


cdef Py_ssize_t number_bands(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Bands *job = <Bands *>context
    cdef Py_ssize_t width = job.density.width, band, n_rows
    for band in range(first, stop):
        n_rows = min(BAND, job.density.height - band * BAND)
        look_up(job.ends + band * BAND * width, n_rows * width, job.basins[band])
    return 0


cdef void look_up(int32_t *keys, Py_ssize_t length, const int32_t *table) noexcept nogil:
    kernels.look_up(keys, length, table)


cdef int32_t find_basins(
    Map density, float floor, int32_t *out, Arena arena, int n_threads
) except -1 nogil:
    """Number the basins from 0, and count them.

    Paths lead down the density and then away from its ridges, so that borders cross gaps directly.
    """
    cdef Py_ssize_t width = density.width, n_bands = (density.height - 1) // BAND + 1, band
    cdef Bands bands
    bands.density, bands.ends = density, out
    find_depths(density, floor, &bands.depths, arena, n_threads)
    bands.reliefs = <float *>arena.take(3 * n_threads * relief_size(width), sizeof(float))
    bands.n_peaks = <int32_t *>arena.take(n_bands, sizeof(int32_t))
    cf_share(follow_bands, &bands, n_bands, 1, n_threads)
    cdef int32_t count = number_peaks(&bands, n_bands, arena)
    for band in range(1, n_bands):
        join_row(&bands, band, band * BAND - 1, -1)
        join_row(&bands, band - 1, band * BAND, -1 - width)
    cf_share(number_bands, &bands, n_bands, 1, n_threads)
    return count
