"""Sums over each region of a label image, in one pass along its rows."""

from libc.stdint cimport int32_t

import numpy as np

EVIDENCE_COLUMN = EVIDENCE

cdef float SURE = 4  # nats: no one pixel is more evidence of an object than this

cdef enum:  # what `Intensities` keeps; the squares are of deviations from the mean
    SEEN, TOTAL, SQUARES, LEAST, MOST, N_LEVELS


cdef inline Py_ssize_t next_run(
    const int32_t *row, Py_ssize_t *x, Py_ssize_t width, Py_ssize_t count
) noexcept nogil:
    """Move `x` past the next run of a label from 1 to `count`. Return its start, or `width`."""
    cdef Py_ssize_t first = x[0], stop
    while first + 4 < width and not row[first] | row[first + 1] | row[first + 2] | row[first + 3]:
        first += 4
    while first < width and not 0 < row[first] <= count:
        first += 1
    stop = first
    while stop < width and row[stop] == row[first]:
        stop += 1
    x[0] = stop
    return first


cdef inline void add_run(
    double *sums, double z, double y, double first, double n, double side
) noexcept nogil:
    """Each pixel is a cube whose `side` is 1, or a point."""
    cdef double x = first + (n - 1) / 2
    sums[COUNT] += n
    sums[Z] += n * z
    sums[Y] += n * y
    sums[X] += n * x
    sums[ZZ] += n * (z * z + side / 12)
    sums[YY] += n * (y * y + side / 12)
    sums[XX] += n * (x * x + (n * n - 1 + side) / 12)
    sums[ZY] += n * z * y
    sums[ZX] += n * z * x
    sums[YX] += n * y * x


def basin_sums(
    const int32_t[:, :, :] basins, const float[:, :, :] cost, Py_ssize_t count,
    double z0, double y0, double x0,
):
    """Return each basin's moments up to the second, and its evidence: minus its capped costs."""
    if any([basins.shape[axis] != cost.shape[axis] for axis in range(3)]):
        raise ValueError("the costs and the basins differ in shape")
    if basins.shape[2] > 1 and basins.strides[2] != sizeof(int32_t):
        raise ValueError("the basins' rows must be contiguous")
    cdef double[:, ::1] sums = np.zeros((count + 1, N_SUMS))
    cdef Py_ssize_t z, y, x, stop, first, width = basins.shape[2]
    cdef const int32_t *row
    cdef float evidence
    with nogil:
        for z in range(basins.shape[0]):
            for y in range(basins.shape[1]):
                stop, row = 0, &basins[z, y, 0]
                while (first := next_run(row, &stop, width, count)) < width:
                    evidence = 0
                    for x in range(first, stop):
                        evidence += max(min(-cost[z, y, x], SURE), 0)
                    add_run(&sums[row[first], 0], z0 + z, y0 + y, x0 + first, stop - first, 1)
                    sums[row[first], EVIDENCE] += evidence
    return sums.base


def shapes(const int32_t[:, :, ::1] numbers, Py_ssize_t count):
    """Return the size, centre, covariance and box (first, then stop) of objects 1 to `count`."""
    cdef double[:, ::1] sums = np.zeros((count, N_SUMS))
    # Moments are about each object's first pixel, so that its place costs them no digits.
    cdef Py_ssize_t[:, ::1] origins = np.zeros((count, 3), np.intp)
    cdef Py_ssize_t[:, :, ::1] boxes = np.zeros((count, 2, 3), np.intp)
    cdef Py_ssize_t z, y, stop, first, k, axis, width = numbers.shape[2]
    cdef Py_ssize_t[3] at
    cdef const int32_t *row
    with nogil:
        for z in range(numbers.shape[0]):
            for y in range(numbers.shape[1]):
                stop, row = 0, &numbers[z, y, 0]
                while (first := next_run(row, &stop, width, count)) < width:
                    k, at[0], at[1], at[2] = row[first] - 1, z, y, first
                    for axis in range(3):
                        if not sums[k, COUNT]:
                            origins[k, axis] = boxes[k, 0, axis] = at[axis]
                        boxes[k, 0, axis] = min(boxes[k, 0, axis], at[axis])
                        boxes[k, 1, axis] = max(boxes[k, 1, axis], at[axis] + 1)
                        at[axis] -= origins[k, axis]
                    boxes[k, 1, 2] = max(boxes[k, 1, 2], stop)
                    add_run(&sums[k, 0], at[0], at[1], at[2], stop - first, 0)
    sizes, means = sums.base[:, COUNT], sums.base / sums.base[:, COUNT, None]
    offsets = means[:, [Z, Y, X]]
    covariances = means[:, [[ZZ, ZY, ZX], [ZY, YY, YX], [ZX, YX, XX]]]
    covariances -= offsets[:, None] * offsets[..., None]
    return sizes.astype(np.intp), origins.base + offsets, covariances, boxes.base


cdef inline void add_values(double *sums, const double *values, Py_ssize_t n) noexcept nogil:
    """Spreads are merged as Chan, Golub and LeVeque do, without cancelling."""
    cdef double total = 0, squares = 0, seen = sums[SEEN], step
    cdef double least = sums[LEAST] if seen else values[0], most = sums[MOST] if seen else values[0]
    cdef Py_ssize_t i
    for i in range(n):
        total, least, most = total + values[i], min(least, values[i]), max(most, values[i])
    cdef double mean = total / n
    for i in range(n):
        squares += (values[i] - mean) * (values[i] - mean)
    if seen:
        step = mean - sums[TOTAL] / seen
        squares += step * step * seen * n / (seen + n)
    sums[SEEN], sums[TOTAL], sums[SQUARES] = seen + n, sums[TOTAL] + total, sums[SQUARES] + squares
    sums[LEAST], sums[MOST] = least, most


cdef class Intensities:
    """One channel's statistics in each of the objects 1 to `count`, gathered part by part."""

    cdef double[:, ::1] sums

    def __init__(self, Py_ssize_t count):
        self.sums = np.zeros((count, N_LEVELS))

    def add(self, const int32_t[::1] numbers, const double[::1] values):
        if numbers.shape[0] != values.shape[0]:
            raise ValueError("each value needs a label")
        cdef Py_ssize_t first, stop = 0, n = numbers.shape[0], count = self.sums.shape[0]
        with nogil:
            while (first := next_run(&numbers[0], &stop, n, count)) < n:
                add_values(&self.sums[numbers[first] - 1, 0], &values[first], stop - first)

    def statistics(self):
        sums = self.sums.base.T.copy()
        return {
            "mean": sums[TOTAL] / sums[SEEN],
            "std": np.sqrt(sums[SQUARES] / sums[SEEN]),
            "min": sums[LEAST],
            "max": sums[MOST],
            "sum": sums[TOTAL],
        }
