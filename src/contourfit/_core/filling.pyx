"""From closed polygons to pixels."""

from libc.math cimport ceil, floor, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from contourfit._core.arena cimport Arena, address, start_of
from contourfit._core.curves cimport Point, Polygons, borrow, clip
from contourfit._core.parallel cimport BRIEF

import numpy as np

# The array to write in: a mask or labels, with NULL for the other.
cdef struct Canvas:
    uint8_t *mask
    int32_t *labels
    Py_ssize_t height, width


cdef int compare(const void *a, const void *b) noexcept nogil:
    cdef int64_t first = (<const int64_t *>a)[0], second = (<const int64_t *>b)[0]
    return (first > second) - (first < second)


cdef inline Py_ssize_t next_centre(double position, Py_ssize_t size) noexcept nogil:
    return <Py_ssize_t>ceil(clip(position, 0, size))


cdef Py_ssize_t cross(
    const Polygons *curves, Py_ssize_t k, Canvas canvas, int64_t layer, int64_t *crossings
) noexcept nogil:
    """Count where polygon k crosses rows, and write keys of layer, row and column if asked."""
    cdef Py_ssize_t i, row, first, last, n = 0
    cdef Point a, b = curves.points[curves.bounds[k + 1] - 1]
    for i in range(curves.bounds[k], curves.bounds[k + 1]):
        a, b = b, curves.points[i]
        first, last = next_centre(a.row, canvas.height), next_centre(b.row, canvas.height)
        if not crossings:
            n += max(first, last) - min(first, last)
            continue
        for row in range(min(first, last), max(first, last)):
            crossings[n] = (layer * canvas.height + row) * (canvas.width + 1) + next_centre(
                a.col + (row - a.row) * ((b.col - a.col) / (b.row - a.row)), canvas.width
            )
            n += 1
    return n


cdef void list_crossings(
    Canvas canvas, const Polygons *curves, const int32_t *ranks, const int32_t *owners,
    int64_t *order, int32_t *layer_owners, int64_t *crossings,
) noexcept nogil:
    """Each rank that occurs is a layer."""
    cdef Py_ssize_t i, k, layer = 0
    for k in range(curves.count):
        order[k] = <int64_t>max(ranks[k], 0) * curves.count + k
    qsort(order, curves.count, sizeof(int64_t), compare)
    for i in range(curves.count):
        k = order[i] % curves.count
        layer += i > 0 and ranks[order[i - 1] % curves.count] != ranks[k]
        layer_owners[layer] = owners[k]
        crossings += cross(curves, k, canvas, layer, crossings)


cdef void paint(
    Canvas canvas, const int64_t *crossings, Py_ssize_t n, const int32_t *layer_owners
) noexcept nogil:
    """Fill between each pair of the sorted crossings."""
    cdef Py_ssize_t i, line, first, stop, pixel
    cdef int32_t label
    if canvas.mask:
        memset(canvas.mask, 0, canvas.height * canvas.width)
    else:
        memset(canvas.labels, 0, canvas.height * canvas.width * sizeof(int32_t))
    for i in range(0, n, 2):
        line = crossings[i] // (canvas.width + 1)
        first = line % canvas.height * canvas.width + crossings[i] % (canvas.width + 1)
        stop, label = first + crossings[i + 1] - crossings[i], layer_owners[line // canvas.height]
        if canvas.mask:
            memset(canvas.mask + first, 1, stop - first)
        else:
            for pixel in range(first, stop):
                canvas.labels[pixel] = label


def fill(shape, dtype, points, bounds, const int32_t[::1] owners, const int32_t[::1] ranks):
    """Return a mask or int32 labels: the pixel centres in an odd number of an owner's polygons.

    Each owner's polygons have a rank of their own, from 0. Where owners overlap, the higher wins.
    """
    cdef Polygons curves = borrow(points, bounds, True)
    if not owners.shape[0] == ranks.shape[0] == curves.count:
        raise ValueError("each polygon needs an owner and a rank")
    if len(shape) != 2:
        raise ValueError(f"contours exist in 2-D only, but the shape is {shape}")
    out = np.empty(shape, dtype)
    cdef Canvas canvas = Canvas(NULL, NULL, shape[0], shape[1])
    if out.itemsize == 1:
        canvas.mask = <uint8_t *>start_of(out)
    else:
        canvas.labels = <int32_t *>address(out, out.shape, np.int32)
    cdef Py_ssize_t k, n = 0
    for k in range(curves.count):
        n += cross(&curves, k, canvas, 0, NULL)
    keys = np.empty(n, np.int64)
    cdef int64_t *crossings = <int64_t *>start_of(keys)
    cdef Arena arena = Arena()
    cdef int64_t *order = <int64_t *>arena.take(curves.count, sizeof(int64_t))
    cdef int32_t *layer_owners = <int32_t *>arena.take(curves.count, sizeof(int32_t))
    if n < BRIEF:
        list_crossings(canvas, &curves, &ranks[0], &owners[0], order, layer_owners, crossings)
    else:
        with nogil:
            list_crossings(canvas, &curves, &ranks[0], &owners[0], order, layer_owners, crossings)
    keys.sort()
    if canvas.height * canvas.width < BRIEF:
        paint(canvas, crossings, n, layer_owners)
    else:
        with nogil:
            paint(canvas, crossings, n, layer_owners)
    return out


cdef void lower_along(float[:, ::1] distance, Point a, Point b) noexcept nogil:
    cdef Py_ssize_t height = distance.shape[0], width = distance.shape[1], row, col
    cdef double down = b.row - a.row, right = b.col - a.col, share, above, aside
    cdef double squared = max(down * down + right * right, 1e-12)
    cdef double bottom = floor(max(a.row, b.row) + 2), end = floor(max(a.col, b.col) + 2)
    for row in range(next_centre(min(a.row, b.row) - 1, height), next_centre(bottom, height)):
        for col in range(next_centre(min(a.col, b.col) - 1, width), next_centre(end, width)):
            share = clip(((row - a.row) * down + (col - a.col) * right) / squared, 0, 1)
            above, aside = row - a.row - share * down, col - a.col - share * right
            distance[row, col] = min(distance[row, col], sqrt(above * above + aside * aside))


def lower_to_distance(float[:, ::1] distance, points, bounds):
    """Lower each pixel within one of a polygon to its distance from that. In place."""
    cdef Polygons curves = borrow(points, bounds, True)
    cdef Py_ssize_t k, i, j
    with nogil:
        for k in range(curves.count):
            for i in range(curves.bounds[k], curves.bounds[k + 1]):
                j = i + 1 if i + 1 < curves.bounds[k + 1] else curves.bounds[k]
                lower_along(distance, curves.points[i], curves.points[j])
