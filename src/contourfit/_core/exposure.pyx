"""The arithmetic of `contourfit.images.exposure`, which NumPy would make a quarter of `predict`."""

from libc.math cimport INFINITY, fabs, isnan, log, pow, sqrt
from libc.stdint cimport uint8_t

from contourfit._core.arena cimport address, start_of
from contourfit._core.parallel cimport BRIEF, CF_MOST_THREADS, cf_share

import numpy as np

cdef extern from "exposure.h" nogil:
    ctypedef struct cf_range:
        float low, high
    ctypedef struct cf_exposure:
        cf_range (*range)(const float *, Py_ssize_t) noexcept nogil
    const cf_exposure *cf_exposure_select()

cdef const cf_exposure *kernels = cf_exposure_select()

cdef enum:
    VALUES_PER_THREAD = 1 << 17  # at least; enough to outweigh waking it

# Between these factors, trust that an image was exposed differently grows from none to full.
cdef double DOUBTFUL_GAIN = 1.15, CERTAIN_GAIN = 2
cdef double NOISE_TOLERANCE = 1.5  # undoing a gain may raise the noise this far above training's
cdef double PADDING_GAP = 8  # in units of the noise


cdef struct Ranging:
    const float *values
    cf_range *found  # by each thread


cdef inline cf_range joined(cf_range a, cf_range b) noexcept nogil:
    return a if isnan(a.low) else b if isnan(b.low) else cf_range(
        min(a.low, b.low), max(a.high, b.high)
    )


cdef Py_ssize_t range_run(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Ranging *job = <Ranging *>context
    job.found[thread] = joined(job.found[thread], kernels.range(job.values + first, stop - first))
    return 0


cdef cf_range range_of(const float *values, Py_ssize_t size, int n_threads) noexcept:
    if size < BRIEF:
        return kernels.range(values, size)
    cdef cf_range[CF_MOST_THREADS] found
    cdef Ranging job = Ranging(values, &found[0])
    cdef int thread
    with nogil:
        for thread in range(CF_MOST_THREADS):
            found[thread] = cf_range(INFINITY, -INFINITY)
        cf_share(range_run, &job, size, VALUES_PER_THREAD, n_threads)
        for thread in range(CF_MOST_THREADS):
            found[0] = joined(found[0], found[thread])
    return found[0]


def extremes(planes, int n_threads=1):
    """Return each plane's least and greatest value, in one pass; NaN unless all are finite."""
    cdef const float *values = <float *>address(planes, planes.shape, np.float32)
    if not planes.size:
        raise ValueError("there are no values")
    cdef Py_ssize_t k, size = planes.size // len(planes)
    ranges = []
    for k in range(len(planes)):
        found = range_of(values + k * size, size, n_threads)
        ranges.append((found.low, found.high))
    return ranges


cdef struct Grid:  # pairs of pixels along each axis. An image has one slice, which is not paired.
    const Py_ssize_t *zs
    const Py_ssize_t *ys
    const Py_ssize_t *xs
    Py_ssize_t n_zs, n_ys, n_xs
    Py_ssize_t depth, height, width  # of the image
    int ndim


cdef double zero_share_of_frame(
    const float *planes, Py_ssize_t n_channels, const uint8_t *valid, const Grid *grid
) noexcept:
    """Among the grid's outermost pixels, those of the region that are zero in every channel."""
    cdef Py_ssize_t i, j, k, channel, pixel, count = 0, zeros = 0
    cdef bint on_face, is_zero
    for i in range(grid.n_zs):
        for j in range(grid.n_ys):
            k, on_face = 0, not 0 < j < grid.n_ys - 1 or grid.n_zs > 1 and not 0 < i < grid.n_zs - 1
            while k < grid.n_xs:
                pixel = (grid.zs[i] * grid.height + grid.ys[j]) * grid.width + grid.xs[k]
                is_zero = not valid or valid[pixel] != 0
                for channel in range(n_channels):
                    is_zero &= planes[channel * grid.depth * grid.height * grid.width + pixel] == 0
                count, zeros, k = count + 1, zeros + is_zero, k + (1 if on_face else grid.n_xs - 1)
    return <double>zeros / count


cdef Py_ssize_t read_blocks(
    const float *values, const uint8_t *valid, Grid grid, float *means, float *roughnesses
) noexcept nogil:
    """Describe each block that lies within the region, and count them.

    The roughness is the response to a checkerboard, which is flat along any axis of one pixel.
    """
    cdef Py_ssize_t i, j, k, row, left, right, count = 0, n_rows = 4 if grid.ndim == 3 else 2
    cdef Py_ssize_t starts[4]
    cdef double signs[4]
    cdef double total, checker, share = 0.5 / n_rows, flip = -1 if grid.width > 1 else 1
    for i in range(0, grid.n_zs, 2):
        for j in range(0, grid.n_ys, 2):
            for row in range(n_rows):
                starts[row] = grid.zs[i + row // 2] * grid.height + grid.ys[j + row % 2]
                starts[row] *= grid.width
                signs[row] = -1 if row % 2 and grid.height > 1 else 1
                signs[row] *= -1 if row // 2 and grid.depth > 1 else 1
            for k in range(0, grid.n_xs, 2):
                total = checker = 0
                for row in range(n_rows):
                    left, right = starts[row] + grid.xs[k], starts[row] + grid.xs[k + 1]
                    if valid and not (valid[left] and valid[right]):
                        break
                    total += <double>values[left] + values[right]
                    checker += signs[row] * (values[left] + flip * values[right])
                else:
                    means[count], roughnesses[count] = share * total, share * fabs(checker)
                    count += 1
    return count


cdef class Gauge:
    """Measures images of one shape, at the `pairs` of pixels along each axis."""

    cdef Grid grid
    cdef tuple shape
    cdef list pairs

    def __init__(self, shape, pairs):
        self.shape, flat = shape, len(shape) == 2
        self.pairs = zs, ys, xs = [np.array(each, np.intp) for each in [[0]] * flat + pairs]
        depth, height, width = (1,) * flat + shape
        self.grid = Grid(
            <Py_ssize_t *>start_of(zs), <Py_ssize_t *>start_of(ys), <Py_ssize_t *>start_of(xs),
            len(zs), len(ys), len(xs), depth, height, width, len(shape),
        )

    def measure(self, planes, inside):
        """Return the fields of an `Exposure`."""
        cdef Grid grid = self.grid
        cdef Py_ssize_t n_channels = len(planes), channel, size = planes.size // n_channels
        cdef const float *values = <float *>address(planes, (n_channels, *self.shape), np.float32)
        cdef const uint8_t *valid = <uint8_t *>address(inside, self.shape, np.bool_)
        cdef Py_ssize_t n_read = grid.n_zs * grid.n_ys * grid.n_xs, room = n_read >> grid.ndim
        cdef Py_ssize_t count = 0, at
        table = np.empty((2 * n_channels, room), np.float32)
        cdef float *means = <float *>start_of(table)
        cdef float *roughnesses = means + n_channels * room
        for channel in range(n_channels):
            plane, at = values + channel * size, channel * room
            if n_read < BRIEF:
                count = read_blocks(plane, valid, grid, means + at, roughnesses + at)
            else:
                with nogil:
                    count = read_blocks(plane, valid, grid, means + at, roughnesses + at)
        if count == 0:
            return np.zeros((n_channels, 1), np.float32), (0.0, 0.0, 0.0), 0.0
        levels = table[:n_channels, :count]
        levels.sort()
        scales = find_scales(means, roughnesses, n_channels, room, count, grid.ndim)
        return levels, scales, zero_share_of_frame(values, n_channels, valid, &grid)


cdef tuple find_scales(
    const float *levels, const float *roughnesses, Py_ssize_t n_channels, Py_ssize_t stride,
    Py_ssize_t count, int ndim,
):
    cdef Py_ssize_t inner = count // 100, outer = min(3, inner), channel, k
    cdef double contrast = 0, extent = 0, noise = 0
    for channel in range(n_channels):
        row = levels + channel * stride
        contrast += (<double>row[count - 1 - inner] - row[inner]) / n_channels
        extent += (<double>row[count - 1 - outer] - row[outer]) / n_channels
    # A hot pixel must not pass for noise, so no block counts for more than the image's range.
    for channel in range(n_channels):
        for k in range(count):
            noise += min(<double>roughnesses[channel * stride + k], extent)
    return noise * sqrt(1 << ndim) / (n_channels * count), contrast, extent


cdef Py_ssize_t count_padding(const float[:] row, double noise) noexcept:
    """How many sorted levels lie far below the noisy background of most; -1 if that is near 0."""
    cdef Py_ssize_t n = row.shape[0], count = 0
    while count < n and row[count] == 0:
        count += 1
    cdef Py_ssize_t rest = n - count
    if row[0] < 0 or 2 * rest <= n or row[count + rest // 20] == row[count + rest // 3]:
        return -1
    cdef double floor = row[count + rest // 20] - PADDING_GAP * noise
    while row[count] < floor:
        count += 1
    return count if floor > 0 else -1


def zeros_are_padding(const float[:, :] levels, double noise):
    cdef Py_ssize_t channel
    return all([count_padding(levels[channel], noise) >= 0 for channel in range(levels.shape[0])])


def levels_at(const float[:, :] levels, double noise, quantiles):
    """Each channel's level at its quantile, averaged over a tenth of the blocks each side."""
    cdef Py_ssize_t channel, first, stop, n, i
    cdef double quantile, total
    if len(quantiles) != levels.shape[0]:
        raise ValueError("the model does not match the image's channels")
    found = []
    for channel, quantile in enumerate(quantiles):
        if not 0 <= quantile <= 1:
            raise ValueError("a quantile must be from 0 to 1")
        first = max(count_padding(levels[channel], noise), 0) if levels[channel, 0] == 0 else 0
        n = levels.shape[1] - first
        first += <Py_ssize_t>(max(quantile - 0.1, 0) * n)
        stop, total = min(first + n // 5 + 1, levels.shape[1]), 0
        for i in range(first, stop):
            total += levels[channel, i]
        found.append(total / (stop - first))
    return found


def gain(scales, typical):
    """Return the factor on the intensities against `typical` scales, which is 1 unless all agree.

    Also returns the least factor by which the scales all differ in the same direction.
    """
    cdef double own, usual
    cdef list ratios = []
    for own, usual in zip(scales, typical, strict=True):
        if usual > 0 and 0 < own / usual < INFINITY:
            ratios.append(own / usual)
    ratios.sort()
    cdef Py_ssize_t n = len(ratios)
    cdef double agreed = max(ratios[0], 1 / ratios[n - 1], 1) if n else 1
    cdef double trust = log(agreed / DOUBTFUL_GAIN) / log(CERTAIN_GAIN / DOUBTFUL_GAIN)
    if trust <= 0:
        return 1.0, agreed
    cdef double factor = (ratios[n // 2] + ratios[(n - 1) // 2]) / 2
    own, usual = scales[0], typical[0]
    if usual > 0:
        factor = max(factor, own / usual / NOISE_TOLERANCE)
    return pow(factor, min(trust, 1)), agreed
