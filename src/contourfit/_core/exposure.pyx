"""The sums behind `contourfit.images.exposure`, which NumPy would make a tenth of `predict`."""

from libc.math cimport fabs, sqrt

import numpy as np

cdef extern from "exposure.h" nogil:
    ctypedef struct cf_range:
        float low, high
    ctypedef struct cf_exposure:
        cf_range (*range)(const float *, Py_ssize_t) noexcept nogil
    const cf_exposure *cf_exposure_select()

cdef const cf_exposure *kernels = cf_exposure_select()


def extremes(const float[::1] values):
    """Return the least and the greatest value, in one pass; NaN unless all are finite."""
    cdef cf_range found
    if not values.shape[0]:
        raise ValueError("there are no values")
    with nogil:
        found = kernels.range(&values[0], values.shape[0])
    return found.low, found.high


def measure(const float[:, :, :, ::1] planes, valid, grid, int ndim):
    """Return each channel's sorted block means, then the noise and the two ranges.

    `grid` has the pairs of pixels to read along each of the last `ndim` axes.
    """
    cdef const Py_ssize_t[::1] zs = grid[0], ys = grid[ndim - 2], xs = grid[ndim - 1]
    cdef const unsigned char[:, :, ::1] inside = valid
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
    means = np.empty((2 * n_channels, count), np.float32)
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
        return np.zeros((n_channels, 1), np.float32), 0.0, 0.0, 0.0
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
    return levels, noise * sqrt(n_corners) / (n_channels * count), contrast, extent
