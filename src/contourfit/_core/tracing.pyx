"""From label images to polygons.

An outline has one vertex on each crack: the segment from the centre of a pixel of the object to
that of a 4-neighbour outside it. Wherever the vertices slide along their cracks, the polygon
encloses the same pixel centres.
"""

from libc.float cimport DBL_MIN
from libc.math cimport fabs
from libc.stdint cimport int8_t, int32_t, uint8_t

from contourfit._core.arena cimport Arena, address, copied, start_of
from contourfit._core.curves cimport Point, Polygons, bounds_of, clip, points_of, share_curves
from contourfit._core.flow cimport Map
from contourfit._core.parallel cimport BRIEF, cf_share

import numpy as np

cdef enum:
    PIXELS_PER_THREAD = 1 << 16  # at least; enough to outweigh waking it

cdef double MARGIN = 0.02  # keeps vertices off the pixel centres
cdef Py_ssize_t SMOOTHING_REACH = 4  # vertices on each side
cdef int SMOOTHING_PASSES = 2


cdef struct Crack:
    int32_t row, col  # the pixel inside
    int8_t down, right  # the step to the pixel outside
    uint8_t on_frame
    float place  # of the vertex, from 0 (inside) to 1 (outside)


ctypedef fused Label:
    uint8_t
    int32_t

# A label image, and which of the cracks above its pixels have been followed.
cdef struct Tops:
    const uint8_t *mask  # one of these two is NULL
    const int32_t *numbers
    Py_ssize_t height, width
    uint8_t *seen  # a bit for each pixel
    Py_ssize_t *unseen  # a count for each row


cdef inline bint in_frame(const Tops *tops, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    return 0 <= row < tops.height and 0 <= col < tops.width


cdef inline Label label_at(
    const Label *labels, const Tops *tops, Py_ssize_t row, Py_ssize_t col
) noexcept nogil:
    return labels[row * tops.width + col] if in_frame(tops, row, col) else 0


cdef inline bint was_seen(const Tops *tops, Py_ssize_t pixel) noexcept nogil:
    return tops.seen[pixel >> 3] >> (pixel & 7) & 1


cdef inline int32_t count_starts(
    const Label *labels, const Label *before, int32_t n
) noexcept nogil:
    """The pixels of objects that differ from those before them, if there are any before them."""
    cdef int32_t i, count = 0
    for i in range(n):
        count += (labels[i] > 0) & (before == NULL or labels[i] != before[i])
    return count


cdef Py_ssize_t count_runs(
    const Label *labels, Tops *tops, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """The runs of a label that start in these rows, along a row or down a column."""
    cdef Py_ssize_t row, runs = 0, width = tops.width
    cdef const Label *here
    for row in range(first, stop):
        here = labels + row * width
        tops.unseen[row] = count_starts(here, here - width if row else NULL, width)
        runs += tops.unseen[row] + (here[0] > 0) + count_starts(here + 1, here, width - 1)
    return runs


cdef Py_ssize_t count_cracks(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    """Each run has a crack at both ends."""
    cdef Tops *tops = <Tops *>context
    if tops.mask:
        return 2 * count_runs(tops.mask, tops, first, stop)
    return 2 * count_runs(tops.numbers, tops, first, stop)


cdef Py_ssize_t follow(
    const Label *labels, Tops *tops, int32_t row, int32_t col, Crack *cracks
) noexcept nogil:
    """List the cracks of the outline that passes above a pixel, and return their number."""
    cdef Label label = label_at(labels, tops, row, col)
    cdef int8_t down = -1, right = 0
    cdef Py_ssize_t n = 0, pixel
    while True:
        if down == -1:
            pixel = row * tops.width + col
            if was_seen(tops, pixel):
                return n
            tops.seen[pixel >> 3] |= 1 << (pixel & 7)
            tops.unseen[row] -= 1
        cracks[n] = Crack(row, col, down, right, not in_frame(tops, row + down, col + right), 0.5)
        n += 1
        # The way ahead is (-right, down). Trying the diagonal first makes objects 8-connected.
        if label_at(labels, tops, row - right + down, col + down + right) == label:
            row, col, down, right = row - right + down, col + down + right, right, -down
        elif label_at(labels, tops, row - right, col + down) == label:
            row, col = row - right, col + down
        else:
            down, right = -right, down


cdef inline double cost_at(const Crack *crack, Map cost, int steps) noexcept nogil:
    """The cost this many steps outwards from the crack's inner pixel."""
    cdef Py_ssize_t row = min(max(crack.row + steps * crack.down, 0), cost.height - 1)
    cdef Py_ssize_t col = min(max(crack.col + steps * crack.right, 0), cost.width - 1)
    return cost.values[row * cost.width + col]


cdef void move_to_zero_cost(Crack *crack, Map cost) noexcept nogil:
    """Interpolate between the two pixels' costs, each as a share of the next one on its side.

    A likelihood can be far surer of one class than of the other. Plain interpolation would then
    move even a sharp edge by half a pixel.
    """
    cdef double inside = cost_at(crack, cost, 0), outside = cost_at(crack, cost, 1)
    if inside < 0 <= outside and not crack.on_frame:
        inside /= min(inside, cost_at(crack, cost, -1))
        outside /= max(outside, cost_at(crack, cost, 2), DBL_MIN)
        if inside + outside > 0:
            crack.place = clip(inside / (inside + outside), MARGIN, 1 - MARGIN)


cdef void write_vertices(const Crack *cracks, Py_ssize_t n, Point *points) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        points[i].row = cracks[i].row + <double>cracks[i].place * cracks[i].down
        points[i].col = cracks[i].col + <double>cracks[i].place * cracks[i].right


cdef void smooth(Crack *cracks, Py_ssize_t n, const Point *points) noexcept nogil:
    """Slide each vertex to the parabola fitted through its neighbours.

    This Savitzky-Golay filter removes the pixel staircase without shrinking the curve.
    """
    cdef Py_ssize_t reach = min(SMOOTHING_REACH, n // 6), i, k, j
    cdef double centre = 3 * reach * (reach + 1) - 1
    cdef double total = (4 * reach * reach - 1) * (2 * reach + 3) / 3.0
    cdef double weight, down, right, pull_down, pull_right, along_down, along_right, across
    for i in range(n):
        pull_down = pull_right = along_down = along_right = 0
        for k in range(-reach, reach + 1):
            j = i + k + (n if i + k < 0 else -n if i + k >= n else 0)
            down, right = points[j].row - points[i].row, points[j].col - points[i].col
            weight = centre - 5 * k * k
            pull_down += weight * down
            pull_right += weight * right
            along_down += k * down
            along_right += k * right
        across = cracks[i].down * along_right - cracks[i].right * along_down
        if fabs(across) > 1e-9 and not cracks[i].on_frame:
            cracks[i].place = clip(
                cracks[i].place
                + (pull_down * along_right - pull_right * along_down) / (total * across),
                MARGIN,
                1 - MARGIN,
            )


cdef struct Placing:
    Crack *cracks
    Map cost  # may have no values
    Polygons *curves


cdef Py_ssize_t place_vertices(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Placing *job = <Placing *>context
    cdef Py_ssize_t k, i, start, n
    for k in range(first, stop):
        start, n = job.curves.bounds[k], job.curves.bounds[k + 1] - job.curves.bounds[k]
        cracks, points = job.cracks + start, job.curves.points + start
        for i in range(n if job.cost.values else 0):
            move_to_zero_cost(&cracks[i], job.cost)
        write_vertices(cracks, n, points)
        for _ in range(SMOOTHING_PASSES):
            smooth(cracks, n, points)
            write_vertices(cracks, n, points)
    return 0


cdef int32_t *trace_all(
    const Label *labels, Tops *tops, Map cost, Polygons *curves, Arena arena, int n_threads
) except NULL nogil:
    """Write the outlines, and return each one's label."""
    tops.seen = <uint8_t *>arena.zeros(tops.height * tops.width // 8 + 1, 1)
    tops.unseen = <Py_ssize_t *>arena.take(tops.height, sizeof(Py_ssize_t))
    cdef Py_ssize_t least = PIXELS_PER_THREAD // tops.width, end = 0
    cdef Py_ssize_t n_cracks = cf_share(count_cracks, tops, tops.height, least, n_threads)
    cdef Crack *cracks = <Crack *>arena.take(n_cracks, sizeof(Crack))
    cdef int32_t *owners = <int32_t *>arena.take(n_cracks // 4, sizeof(int32_t))
    cdef int32_t row, col
    cdef Label label
    curves.points = <Point *>arena.take(n_cracks, sizeof(Point))
    curves.bounds = <Py_ssize_t *>arena.take(n_cracks // 4 + 1, sizeof(Py_ssize_t))
    curves.bounds[0] = curves.count = 0
    for row in range(tops.height):
        for col in range(tops.width):
            if not tops.unseen[row]:
                break
            label = label_at(labels, tops, row, col)
            if label <= 0 or label == label_at(labels, tops, row - 1, col) or (
                was_seen(tops, row * tops.width + col)
            ):
                continue
            end += follow(labels, tops, row, col, cracks + end)
            owners[curves.count], curves.count = label, curves.count + 1
            curves.bounds[curves.count] = end
    cdef Placing job = Placing(cracks, cost, curves)
    share_curves(place_vertices, &job, curves, n_threads)
    return owners


cdef int32_t *trace_either(
    Tops *tops, Map cost, Polygons *curves, Arena arena, int n_threads
) except NULL nogil:
    if tops.mask:
        return trace_all(tops.mask, tops, cost, curves, arena, n_threads)
    return trace_all(tops.numbers, tops, cost, curves, arena, n_threads)


def trace(labels, cost, int n_threads):
    """Return the points and bounds of all outlines in a mask or int32 labels, and their labels."""
    labels = np.ascontiguousarray(labels)
    height, width = labels.shape
    cdef Tops tops = Tops(NULL, NULL, height, width, NULL, NULL)
    if labels.itemsize == 1:
        tops.mask = <uint8_t *>start_of(labels)
    else:
        tops.numbers = <int32_t *>address(labels, labels.shape, np.int32)
    if cost is not None and cost.shape != labels.shape:
        raise ValueError("the costs and the labels differ in shape")
    if not (0 < tops.height < 2**31 and 0 < tops.width < 2**31):
        raise ValueError("the labels must have from 1 to 2**31 pixels along each axis")
    cdef Map costs = Map(<float *>address(cost, labels.shape, np.float32), height, width)
    cdef Arena arena = Arena()
    cdef Polygons curves
    cdef int32_t *owners
    if labels.size < BRIEF:
        owners = trace_either(&tops, costs, &curves, arena, 1)
    else:
        with nogil:
            owners = trace_either(&tops, costs, &curves, arena, n_threads)
    return points_of(&curves), bounds_of(&curves), copied(owners, curves.count, np.int32)
