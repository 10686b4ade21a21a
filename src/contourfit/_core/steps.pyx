"""The steps that move curves onto the ridges of a density: equation (10), along normals only.

Points that took the whole step would slide along the ridge and bunch at its modes.
"""

from libc.math cimport exp, sqrt

from contourfit._core.arena cimport Arena, copied
from contourfit._core.curves cimport (
    POINTS_PER_THREAD, Point, Polygons, borrow, bounds_of, clip, find_normals, n_points, points_of,
    resample, smooth,
)
from contourfit._core.density cimport KernelSum, Sum, sum_at_each
from contourfit._core.parallel cimport cf_share

import numpy as np

cdef double GAP_WEIGHT = 1e-4
cdef double PIN_WEIGHT = 1e9
cdef double SUPPORT_RAMP = 0.4  # the span of densities, around the floor, from no support to full
cdef double BEND_TENSION = 8  # curvature is measured over about four pixels
cdef double APPROACH_STIFFNESS = 4
cdef Point PIXEL = Point(1, 1)


cdef inline bint on_frame(Point point, Point size) noexcept nogil:
    """Whether a point closes a cut object along the frame."""
    return (
        min(point.row, point.col) < -0.49
        or point.row > size.row - 0.51 or point.col > size.col - 0.51
    )


cdef void keep_within(Polygons *curves, Point size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_points(curves)):
        curves.points[i].row = clip(curves.points[i].row, -0.5, size.row - 0.5)
        curves.points[i].col = clip(curves.points[i].col, -0.5, size.col - 0.5)


cdef inline double support(Sum total, double floor) noexcept nogil:
    return clip((exp(total.log_density) - floor) / SUPPORT_RAMP + 0.6, 0, 1)


cdef inline Point across(Point point, Point normal, Sum total, double limit) noexcept nogil:
    cdef double step = total.row_shift * normal.row + total.col_shift * normal.col
    step = clip(step, -limit, limit)
    return Point(point.row + step * normal.row, point.col + step * normal.col)


cdef inline bint is_end(const Polygons *curves, Py_ssize_t i) noexcept nogil:
    return i == 0 or i == n_points(curves) - 1


cdef double *filled(Py_ssize_t n, double value, Arena arena) except NULL nogil:
    cdef double *values = <double *>arena.take(n, sizeof(double))
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = value
    return values


cdef Sum *sums_along(
    const Polygons *curves, KernelSum samples, Arena arena, int n_threads
) except NULL nogil:
    cdef Sum *sums = <Sum *>arena.take(n_points(curves), sizeof(Sum))
    sum_at_each(samples, <double *>curves.points, n_points(curves), sums, n_threads)
    return sums


def approach(KernelSum ridges, points, bounds, bint closed, bint fixed_ends, shape, int n_threads):
    """Take one long step to the nearest ridges, however far.

    Returns the new points and bounds, and the mean log density at the old points.
    """
    cdef Polygons curves = borrow(points, bounds, closed)
    cdef Point size = Point(shape[0], shape[1])
    cdef Arena arena = Arena()
    cdef Py_ssize_t i, n = n_points(&curves)
    cdef double *weights = filled(n, 1, arena)
    cdef Point *moved = find_normals(&curves, PIXEL, arena, n_threads)
    cdef double total = 0, far
    with nogil:
        sums = sums_along(&curves, ridges, arena, n_threads)
        for i in range(n):
            total += sums[i].log_density
            far = sqrt(sums[i].row_shift ** 2 + sums[i].col_shift ** 2)
            moved[i] = across(curves.points[i], moved[i], sums[i], max(far / 3, 1))
            if fixed_ends and is_end(&curves, i):
                moved[i], weights[i] = curves.points[i], PIN_WEIGHT
        curves.points = moved
        smooth(&curves, weights, filled(n, 0, arena), APPROACH_STIFFNESS, arena, n_threads)
        keep_within(&curves, size)
        resample(&curves, arena, n_threads)
    return points_of(&curves), bounds_of(&curves), total / n


cdef struct Ridges:
    Point size, spacing
    double floor, stiffness, blur, offset


cdef struct Step:
    Polygons *curves
    const Ridges *ridges
    bint fixed_ends
    const Sum *sums
    const Point *normals
    double *weights
    double *tensions


cdef Py_ssize_t step_points(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Step job = (<Step *>context)[0]
    cdef Point *points = job.curves.points
    cdef Py_ssize_t i
    for i in range(first, stop):
        share = support(job.sums[i], job.ridges.floor)
        # Tension would draw a free end back along the curve.
        job.tensions[i] = 1 - share if job.curves.closed else 0
        if on_frame(points[i], job.ridges.size) or job.fixed_ends and is_end(job.curves, i):
            job.weights[i] = PIN_WEIGHT
        else:
            points[i] = across(points[i], job.normals[i], job.sums[i], 1)
            job.weights[i] = share + GAP_WEIGHT
    return 0


cdef int take_step(
    Polygons *curves, KernelSum samples, const Ridges *ridges, bint fixed_ends, Arena arena,
    int n_threads,
) except -1 nogil:
    """Move supported points onto the ridge, and span the gaps between them with a spline."""
    resample(curves, arena, n_threads)
    cdef Py_ssize_t n = n_points(curves)
    cdef const Sum *sums = sums_along(curves, samples, arena, n_threads)
    cdef const Point *normals = find_normals(curves, PIXEL, arena, n_threads)
    cdef double *weights = <double *>arena.take(2 * n, sizeof(double))
    cdef Step job = Step(curves, ridges, fixed_ends, sums, normals, weights, weights + n)
    cf_share(step_points, &job, n, POINTS_PER_THREAD, n_threads)
    smooth(curves, weights, job.tensions, ridges.stiffness, arena, n_threads)
    keep_within(curves, ridges.size)
    return 0


cdef int place(Polygons *curves, const Ridges *ridges, Arena arena, int n_threads) except -1 nogil:
    """Undo the shrinkage of half the blur times the curvature, and add the offset."""
    cdef Py_ssize_t i, n = n_points(curves)
    cdef double tension = max(BEND_TENSION, ridges.blur), share = ridges.blur / 2 / tension
    cdef const Point *old = curves.points
    cdef const Point *normals = find_normals(curves, ridges.spacing, arena, n_threads)
    smooth(curves, filled(n, 1, arena), filled(n, tension, arena), 0, arena, n_threads)
    cdef Point *new = curves.points
    for i in range(n):
        new[i] = old[i] if on_frame(old[i], ridges.size) else Point(
            old[i].row + share * (old[i].row - new[i].row) + ridges.offset * normals[i].row,
            old[i].col + share * (old[i].col - new[i].col) + ridges.offset * normals[i].col,
        )
    return 0


def settle(
    KernelSum samples not None, points, bounds, bint closed, bint fixed_ends, shape, spacing,
    double floor, double stiffness, double blur, double offset, int n_steps, int n_threads,
):
    """Take steps onto the ridges, and then place closed curves on the outlines that those imply.

    Returns the points and bounds after each step, and the final points.
    """
    cdef Polygons curves = borrow(points, bounds, closed)
    cdef Ridges ridges = Ridges(
        Point(shape[0], shape[1]), Point(spacing[0], spacing[1]), floor, stiffness, blur, offset
    )
    cdef Arena arena = Arena()
    cdef Polygons *after = <Polygons *>arena.take(max(n_steps, 0), sizeof(Polygons))
    cdef int step
    with nogil:
        for step in range(n_steps):
            take_step(&curves, samples, &ridges, fixed_ends, arena, n_threads)
            after[step] = curves
        if closed and (blur or offset):
            place(&curves, &ridges, arena, n_threads)
    steps = [(points_of(after + step), bounds_of(after + step)) for step in range(n_steps)]
    return steps, points_of(&curves)


def mean_support(KernelSum samples, points, bounds, shape, double floor, int n_threads):
    """How well the density supports the points that are off the frame, from 0 to 1."""
    cdef Polygons curves = borrow(points, bounds, True)
    cdef Point size = Point(shape[0], shape[1])
    cdef Arena arena = Arena()
    cdef Py_ssize_t i, count = 0
    cdef double total = 0
    with nogil:
        sums = sums_along(&curves, samples, arena, n_threads)
        for i in range(n_points(&curves)):
            if not on_frame(curves.points[i], size):
                total, count = total + support(sums[i], floor), count + 1
    return total / max(count, 1)


def free_points(points, bounds, shape, int n_threads):
    """Return points about a pixel apart along closed curves, where those are off the frame."""
    cdef Polygons curves = borrow(points, bounds, True)
    cdef Point size = Point(shape[0], shape[1])
    cdef Arena arena = Arena()
    cdef Py_ssize_t i, count = 0
    if n_points(&curves) < POINTS_PER_THREAD:
        resample(&curves, arena, 1)
    else:
        with nogil:
            resample(&curves, arena, n_threads)
    for i in range(n_points(&curves)):
        curves.points[count] = curves.points[i]
        count += not on_frame(curves.points[i], size)
    return copied(curves.points, (count, 2), np.float64)
