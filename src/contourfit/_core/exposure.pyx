"""The arithmetic of `contourfit.images.exposure`, which NumPy would make a quarter of `predict`."""

from libc.math cimport INFINITY, fabs, log, pow, sqrt
from libc.stdint cimport uint8_t

from contourfit._core.parallel cimport BRIEF

import numpy as np

cdef extern from "exposure.h" nogil:
    ctypedef struct cf_range:
        float low, high
    ctypedef struct cf_exposure:
        cf_range (*range)(const float *, Py_ssize_t) noexcept nogil
        void (*sort)(float *, float *, Py_ssize_t) noexcept nogil
    const cf_exposure *cf_exposure_select()

cdef const cf_exposure *kernels = cf_exposure_select()

# Between these factors, trust that an image was exposed differently grows from none to full.
cdef double DOUBTFUL_GAIN = 1.15, CERTAIN_GAIN = 2
cdef double NOISE_TOLERANCE = 1.5  # undoing a gain may raise the noise this far above training's
cdef double PADDING_GAP = 8  # in units of the noise


def extremes(const float[::1] values):
    """Return the least and the greatest value, in one pass; NaN unless all are finite."""
    cdef cf_range found
    if not values.shape[0]:
        raise ValueError("there are no values")
    if values.shape[0] < BRIEF:
        found = kernels.range(&values[0], values.shape[0])
    else:
        with nogil:
            found = kernels.range(&values[0], values.shape[0])
    return found.low, found.high


cdef double zero_share_of_frame(
    const float[:, :, :, ::1] planes, const uint8_t[:, :, ::1] inside, const Py_ssize_t[::1] zs,
    const Py_ssize_t[::1] ys, const Py_ssize_t[::1] xs, bint is_volume,
) noexcept:
    """Among the grid's outermost pixels, those of the region that are zero in every channel."""
    cdef Py_ssize_t i, j, k, z, step, channel, count = 0, zeros = 0, last = xs.shape[0] - 1
    cdef bint outermost, is_zero
    for i in range(zs.shape[0] if is_volume else 1):
        z = zs[i] if is_volume else 0
        for j in range(ys.shape[0]):
            outermost = not 0 < j < ys.shape[0] - 1 or is_volume and not 0 < i < zs.shape[0] - 1
            k, step = 0, 1 if outermost else last
            while k <= last:
                is_zero = inside is None or inside[z, ys[j], xs[k]] != 0
                for channel in range(planes.shape[0]):
                    is_zero &= planes[channel, z, ys[j], xs[k]] == 0
                count, zeros, k = count + 1, zeros + is_zero, k + step
    return <double>zeros / count


def measure(const float[:, :, :, ::1] planes, valid, grid):
    """Return the fields of an `Exposure`.

    `grid` has the pairs of pixels to read along each of the last two or three axes.
    """
    cdef int ndim = len(grid)
    cdef const Py_ssize_t[::1] zs = grid[0], ys = grid[ndim - 2], xs = grid[ndim - 1]
    cdef const uint8_t[:, :, ::1] inside = valid
    cdef Py_ssize_t n_channels = planes.shape[0], n_slabs = zs.shape[0] // 2 if ndim == 3 else 1
    cdef Py_ssize_t count = n_slabs * (ys.shape[0] // 2) * (xs.shape[0] // 2)
    cdef Py_ssize_t channel, i, j, k, z, y, x, corner, n_corners = 1 << ndim
    cdef double total, checker, value
    cdef double[8] signs
    for corner in range(n_corners):  # a checkerboard, flat along any axis of one pixel
        signs[corner] = 1
        for k in range(ndim):
            if corner >> k & 1 and planes.shape[3 - k] > 1:
                signs[corner] *= -1
    means = np.empty((2 * n_channels + 1, count), np.float32)
    cdef float[:, ::1] out = means
    for channel in range(n_channels):
        count = 0
        for i in range(n_slabs):
            for j in range(ys.shape[0] // 2):
                for k in range(xs.shape[0] // 2):
                    total = checker = 0
                    for corner in range(n_corners):
                        z = zs[2 * i + (corner >> 2)] if ndim == 3 else 0
                        y, x = ys[2 * j + (corner >> 1 & 1)], xs[2 * k + (corner & 1)]
                        if inside is not None and not inside[z, y, x]:
                            break
                        value = planes[channel, z, y, x]
                        total, checker = total + value, checker + signs[corner] * value
                    else:
                        out[channel, count] = total / n_corners
                        out[n_channels + channel, count] = fabs(checker) / n_corners
                        count += 1
    if count == 0:
        return np.zeros((n_channels, 1), np.float32), (0.0, 0.0, 0.0), 0.0
    levels = means[:n_channels, :count]
    for channel in range(n_channels):
        kernels.sort(&out[channel, 0], &out[2 * n_channels, 0], count)
    cdef Py_ssize_t inner = count // 100, outer = min(3, inner)
    cdef double contrast = 0, extent = 0, noise = 0
    for channel in range(n_channels):
        contrast += (<double>out[channel, count - 1 - inner] - out[channel, inner]) / n_channels
        extent += (<double>out[channel, count - 1 - outer] - out[channel, outer]) / n_channels
    # A hot pixel must not pass for noise, so no block counts for more than the image's range.
    for channel in range(n_channels):
        for k in range(count):
            noise += min(<double>out[n_channels + channel, k], extent)
    scales = noise * sqrt(n_corners) / (n_channels * count), contrast, extent
    return levels, scales, zero_share_of_frame(planes, inside, zs, ys, xs, ndim == 3)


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
