"""The arithmetic of `contourfit.images.exposure`, which NumPy would make a quarter of `predict`."""

from libc.math cimport INFINITY, fabs, isnan, log, pow, sqrt
from libc.stdint cimport uint8_t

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


def extremes(const float[::1] values, int n_threads=1):
    """Return the least and the greatest value, in one pass; NaN unless all are finite."""
    cdef cf_range[CF_MOST_THREADS] found
    cdef Ranging job = Ranging(&values[0], &found[0])
    cdef int thread
    if not values.shape[0]:
        raise ValueError("there are no values")
    if values.shape[0] < BRIEF:
        found[0] = kernels.range(job.values, values.shape[0])
        return found[0].low, found[0].high
    with nogil:
        for thread in range(CF_MOST_THREADS):
            found[thread] = cf_range(INFINITY, -INFINITY)
        cf_share(range_run, &job, values.shape[0], VALUES_PER_THREAD, n_threads)
        for thread in range(CF_MOST_THREADS):
            found[0] = joined(found[0], found[thread])
    return found[0].low, found[0].high


cdef struct Grid:  # pairs of pixels along each axis. An image has one slice, which is not paired.
    const Py_ssize_t *zs
    const Py_ssize_t *ys
    const Py_ssize_t *xs
    Py_ssize_t n_zs, n_ys, n_xs


cdef double zero_share_of_frame(
    const float[:, :, :, ::1] planes, const uint8_t[:, :, ::1] inside, Grid grid
) noexcept:
    """Among the grid's outermost pixels, those of the region that are zero in every channel."""
    cdef Py_ssize_t i, j, k, channel, count = 0, zeros = 0
    cdef bint on_face, is_zero
    for i in range(grid.n_zs):
        for j in range(grid.n_ys):
            k, on_face = 0, not 0 < j < grid.n_ys - 1 or grid.n_zs > 1 and not 0 < i < grid.n_zs - 1
            while k < grid.n_xs:
                z, y, x = grid.zs[i], grid.ys[j], grid.xs[k]
                is_zero = inside is None or inside[z, y, x] != 0
                for channel in range(planes.shape[0]):
                    is_zero &= planes[channel, z, y, x] == 0
                count, zeros, k = count + 1, zeros + is_zero, k + (1 if on_face else grid.n_xs - 1)
    return <double>zeros / count


cdef Py_ssize_t read_blocks(
    const float[:, :, ::1] plane, const uint8_t[:, :, ::1] inside, Grid grid, int ndim,
    float *means, float *roughnesses,
) noexcept nogil:
    """Describe each block that lies within the region, and count them.

    The roughness is the response to a checkerboard, which is flat along any axis of one pixel.
    """
    cdef Py_ssize_t i, j, k, row, left, right, count = 0, n_rows = 1 << (ndim - 1)
    cdef const float *values = &plane[0, 0, 0]
    cdef const uint8_t *valid = NULL
    cdef Py_ssize_t starts[4]
    cdef double signs[4]
    cdef double total, checker, share = 0.5 / n_rows, flip = -1 if plane.shape[2] > 1 else 1
    if inside is not None:
        valid = &inside[0, 0, 0]
    for i in range(0, grid.n_zs, 2):
        for j in range(0, grid.n_ys, 2):
            for row in range(n_rows):
                starts[row] = grid.zs[i + row // 2] * plane.shape[1] + grid.ys[j + row % 2]
                starts[row] *= plane.shape[2]
                signs[row] = -1 if row % 2 and plane.shape[1] > 1 else 1
                signs[row] *= -1 if row // 2 and plane.shape[0] > 1 else 1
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


def measure(const float[:, :, :, ::1] planes, const uint8_t[:, :, ::1] inside, pairs):
    """Return the fields of an `Exposure`.

    `pairs` has the pixels to read along each of the last two or three axes.
    """
    cdef int ndim = len(pairs)
    cdef const Py_ssize_t[::1] zs = pairs[0], ys = pairs[ndim - 2], xs = pairs[ndim - 1]
    cdef Py_ssize_t only_slice = 0, n_channels = planes.shape[0], channel, k
    cdef Grid grid = Grid(&only_slice, &ys[0], &xs[0], 1, ys.shape[0], xs.shape[0])
    if ndim == 3:
        grid.zs, grid.n_zs = &zs[0], zs.shape[0]
    cdef Py_ssize_t n_read = grid.n_zs * grid.n_ys * grid.n_xs, count = n_read >> ndim
    means = np.empty((2 * n_channels, count), np.float32)  # then roughnesses
    cdef float[:, ::1] out = means
    for channel in range(n_channels):
        levels_out, roughnesses = &out[channel, 0], &out[n_channels + channel, 0]
        if n_read < BRIEF:
            count = read_blocks(planes[channel], inside, grid, ndim, levels_out, roughnesses)
        else:
            with nogil:
                count = read_blocks(planes[channel], inside, grid, ndim, levels_out, roughnesses)
    if count == 0:
        return np.zeros((n_channels, 1), np.float32), (0.0, 0.0, 0.0), 0.0
    levels = means[:n_channels, :count]
    levels.sort()
    cdef Py_ssize_t inner = count // 100, outer = min(3, inner)
    cdef double contrast = 0, extent = 0, noise = 0
    for channel in range(n_channels):
        contrast += (<double>out[channel, count - 1 - inner] - out[channel, inner]) / n_channels
        extent += (<double>out[channel, count - 1 - outer] - out[channel, outer]) / n_channels
    # A hot pixel must not pass for noise, so no block counts for more than the image's range.
    for channel in range(n_channels):
        for k in range(count):
            noise += min(<double>out[n_channels + channel, k], extent)
    scales = noise * sqrt(1 << ndim) / (n_channels * count), contrast, extent
    return levels, scales, zero_share_of_frame(planes, inside, grid)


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
