"""Joining the basins of a watershed into objects, with a union-find forest."""

from libc.math cimport M_PI, log, pow, sqrt
from libc.stdint cimport int32_t

from contourfit._core.tallies cimport COUNT, N_SUMS, XX, YX, YY, ZX, ZY, ZZ, X, Y, Z

import numpy as np

cdef double USUAL_MISFIT = 0.01  # what pixels and noise leave, even of an ellipse
cdef double SHAPE_EXPONENT = 0.32
cdef double NEUTRAL_SIZE = 0.6  # of a typical object's radius


cdef double misfit(const double *s, int ndim) noexcept nogil:
    """The log of how much larger than a region its moment ellipsoid is. Only ellipsoids give 0."""
    cdef double n = s[COUNT]
    cdef double zz = s[ZZ] - s[Z] * s[Z] / n, zy = s[ZY] - s[Z] * s[Y] / n
    cdef double yy = s[YY] - s[Y] * s[Y] / n, zx = s[ZX] - s[Z] * s[X] / n
    cdef double xx = s[XX] - s[X] * s[X] / n, yx = s[YX] - s[Y] * s[X] / n
    cdef double det = yy * xx - yx * yx, volume
    if ndim == 2:
        volume = 4 * M_PI * sqrt(det) / n
    else:
        det = zz * det - zy * (zy * xx - yx * zx) + zx * (zy * yx - yy * zx)
        volume = 4 * M_PI / 3 * sqrt(det * pow(5 / n, 3))
    return log(volume / n) if volume > n else 0


cdef double shape_factor(const double *a, const double *b, int ndim) noexcept nogil:
    """Above 1 if two regions are nearer to ellipsoids apart than together."""
    cdef double both[N_SUMS]
    cdef int k
    for k in range(N_SUMS):
        both[k] = a[k] + b[k]
    cdef double apart = (a[COUNT] * misfit(a, ndim) + b[COUNT] * misfit(b, ndim)) / both[COUNT]
    return pow((misfit(both, ndim) + USUAL_MISFIT) / (apart + USUAL_MISFIT), SHAPE_EXPONENT)


cdef double size_factor(double count, double typical, int ndim) noexcept nogil:
    """Below 1 for a region that is too small to be an object of its own.

    It stops rising at the typical size, so that larger objects are not cut at every ripple.
    """
    return sqrt(pow(min(count / typical, 1), 1.0 / ndim) / NEUTRAL_SIZE) if typical > 0 else 1


cdef class Forest:
    """Each tree is an object, rooted at its highest basin. Pairs are tried in the order given."""

    cdef const int32_t[:, ::1] pairs
    cdef const float[::1] saddles, peaks
    cdef Py_ssize_t[::1] parents

    def __init__(self, pairs, saddles, peaks):
        if pairs.shape != (len(saddles), 2):
            raise ValueError("each pair of basins needs a saddle")
        if len(pairs) and not 0 < pairs.min() <= pairs.max() < len(peaks):
            raise ValueError("each basin needs a peak")
        self.pairs, self.saddles, self.peaks = pairs, saddles, peaks
        self.parents = np.arange(len(peaks), dtype=np.intp)

    cdef inline Py_ssize_t root(self, Py_ssize_t i) noexcept nogil:
        while self.parents[i] != i:
            self.parents[i] = self.parents[self.parents[i]]
            i = self.parents[i]
        return i

    cdef inline (Py_ssize_t, Py_ssize_t) lower_and_higher(self, Py_ssize_t pair) noexcept nogil:
        cdef Py_ssize_t a = self.root(self.pairs[pair, 0]), b = self.root(self.pairs[pair, 1])
        return (b, a) if self.peaks[a] > self.peaks[b] else (a, b)

    def join_shallow(self, double ratio, double depth):
        """Join where the saddle reaches `ratio` times the lower peak, or that less `depth`."""
        cdef Py_ssize_t i, low, high
        with nogil:
            for i in range(self.pairs.shape[0]):
                low, high = self.lower_and_higher(i)
                if self.saddles[i] >= min(ratio * self.peaks[low], self.peaks[low] - depth):
                    self.parents[low] = high

    def join_by_shape(
        self, double ratio, const double[:, ::1] basin_sums, double typical, int ndim
    ):
        """Join where the saddle reaches `ratio` times the lower peak, scaled for shape and size.

        `typical` is an object's size in pixels, or 0 for sizes not to count.
        """
        if (basin_sums.shape[0], basin_sums.shape[1]) != (self.peaks.shape[0], N_SUMS):
            raise ValueError("each basin needs its sums")
        cdef double[:, ::1] sums = np.zeros_like(basin_sums)
        cdef Py_ssize_t i, k, low, high
        with nogil:
            for i in range(sums.shape[0]):
                high = self.root(i)
                for k in range(N_SUMS):
                    sums[high, k] += basin_sums[i, k]
            for i in range(self.pairs.shape[0]):
                low, high = self.lower_and_higher(i)
                if low != high and self.saddles[i] >= (
                    ratio * self.peaks[low] * shape_factor(&sums[low, 0], &sums[high, 0], ndim)
                    * size_factor(min(sums[low, COUNT], sums[high, COUNT]), typical, ndim)
                ):
                    self.parents[low] = high
                    for k in range(N_SUMS):
                        sums[high, k] += sums[low, k]

    def objects(self):
        """Return each basin's object, numbered from 1. Basin 0 is the background."""
        cdef int32_t[::1] objects = np.zeros(self.peaks.shape[0], np.int32)
        cdef int32_t count = 0
        cdef Py_ssize_t i, root
        for i in range(1, objects.shape[0]):
            root = self.root(i)
            if objects[root] == 0:
                count += 1
                objects[root] = count
            objects[i] = objects[root]
        return objects.base
