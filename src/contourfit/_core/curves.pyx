"""Many polygons in one array: resampling, normals and smoothing."""

from libc.math cimport rint, sqrt

from contourfit._core.arena cimport address, copied
from contourfit._core.raising cimport refuse

import numpy as np


cdef Polygons borrow(points, bounds, bint closed) except *:
    """Check two arrays and point into them. They must outlive the result, and not be written."""
    cdef Py_ssize_t k, n = len(points), last = len(bounds) - 1
    cdef Point *first = <Point *>address(points, (n, 2), np.float64)
    cdef Py_ssize_t *ends = <Py_ssize_t *>address(bounds, (last + 1,), np.intp)
    if last < 0 or ends[0] != 0 or ends[last] != n:
        raise ValueError("the bounds do not match the points")
    for k in range(last):
        if ends[k] >= ends[k + 1]:
            raise ValueError("a curve is empty")
    return Polygons(first, ends, last, closed)


cdef object points_of(const Polygons *curves):
    return copied(curves.points, (n_points(curves), 2), np.float64)


cdef object bounds_of(const Polygons *curves):
    return copied(curves.bounds, curves.count + 1, np.intp)


cdef inline double length(double down, double right) noexcept nogil:
    return sqrt(down * down + right * right)


cdef inline double side(const Point *curve, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return length(curve[j].row - curve[i].row, curve[j].col - curve[i].col)


cdef inline Py_ssize_t vertex(Py_ssize_t i, Py_ssize_t n, bint closed) noexcept nogil:
    if 0 <= i < n:
        return i
    return (i % n + n) % n if closed else min(max(i, 0), n - 1)


cdef double curve_length(const Polygons *curves, Py_ssize_t k, Point spacing) noexcept nogil:
    cdef const Point *curve = curves.points + curves.bounds[k]
    cdef Py_ssize_t i, j, n = curves.bounds[k + 1] - curves.bounds[k]
    cdef double total = 0
    for i in range(n):
        j = vertex(i + 1, n, curves.closed)
        total += length(
            (curve[j].row - curve[i].row) * spacing.row, (curve[j].col - curve[i].col) * spacing.col
        )
    return total


def perimeters(points, bounds, spacing):
    """Return the length of each closed curve, in units of `spacing`."""
    cdef Polygons curves = borrow(points, bounds, True)
    cdef Point sizes = Point(spacing[0], spacing[1])
    cdef double[::1] lengths = np.empty(curves.count)
    cdef Py_ssize_t k
    with nogil:
        for k in range(curves.count):
            lengths[k] = curve_length(&curves, k, sizes)
    return lengths.base


cdef void walk_evenly(
    const Point *curve, Py_ssize_t n, bint closed, double step, Point *out, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i = 0, j, following = vertex(1, n, closed)
    cdef double ahead = 0, here = side(curve, i, following), share
    for j in range(count):
        while ahead > here and i < n - 1:
            ahead, i = ahead - here, i + 1
            following = vertex(i + 1, n, closed)
            here = side(curve, i, following)
        share = ahead / here if here > 0 else 0
        out[j].row = curve[i].row + share * (curve[following].row - curve[i].row)
        out[j].col = curve[i].col + share * (curve[following].col - curve[i].col)
        ahead += step


cdef struct Resampling:
    Polygons old
    Polygons *new
    double *lengths


cdef inline Py_ssize_t count_steps(double total) noexcept nogil:
    return max(<Py_ssize_t>rint(total), 4)


cdef Py_ssize_t measure_curves(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Resampling *job = <Resampling *>context
    cdef Py_ssize_t k
    for k in range(first, stop):
        job.lengths[k] = curve_length(&job.old, k, Point(1, 1))
    return 0


cdef Py_ssize_t walk_curves(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Resampling *job = <Resampling *>context
    cdef Polygons old = job.old, new = job.new[0]
    cdef Py_ssize_t k
    for k in range(first, stop):
        walk_evenly(
            old.points + old.bounds[k], old.bounds[k + 1] - old.bounds[k], old.closed,
            job.lengths[k] / count_steps(job.lengths[k]),
            new.points + new.bounds[k], new.bounds[k + 1] - new.bounds[k],
        )
    return 0


cdef int resample(Polygons *curves, Arena arena, int n_threads) except -1 nogil:
    """Give the curves even steps of about a pixel."""
    cdef double *lengths = <double *>arena.take(curves.count, sizeof(double))
    cdef Resampling job = Resampling(curves[0], curves, lengths)
    cdef double allowance = (1 << 20) + 16 * n_points(curves)
    cdef Py_ssize_t k
    share_curves(measure_curves, &job, curves, n_threads)
    curves.bounds = <Py_ssize_t *>arena.zeros(curves.count + 1, sizeof(Py_ssize_t))
    for k in range(curves.count):
        allowance -= lengths[k]
        if not allowance > 0:  # NaN too
            refuse("a curve is over a million pixels long, or the model is damaged")
        curves.bounds[k + 1] = curves.bounds[k] + count_steps(lengths[k]) + (not curves.closed)
    curves.points = <Point *>arena.take(n_points(curves), sizeof(Point))
    share_curves(walk_curves, &job, curves, n_threads)
    return 0


def resampled(points, bounds, bint closed):
    """Return the points and bounds of the same curves, with even steps of about a pixel."""
    cdef Polygons curves = borrow(points, bounds, closed)
    cdef Arena arena = Arena()
    resample(&curves, arena, 1)
    return points_of(&curves), bounds_of(&curves)


cdef struct Normals:
    const Polygons *curves
    Point spacing
    Point *out


cdef Py_ssize_t write_normals(
    void *context, Py_ssize_t start, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Normals *job = <Normals *>context
    cdef Polygons curves = job.curves[0]
    cdef Point before, after, spacing = job.spacing
    cdef Py_ssize_t k, i, first, n
    cdef double down, right, scale
    for k in range(start, stop):
        first, n = curves.bounds[k], curves.bounds[k + 1] - curves.bounds[k]
        for i in range(n):
            before = curves.points[first + vertex(i - 1, n, curves.closed)]
            after = curves.points[first + vertex(i + 1, n, curves.closed)]
            down = (after.col - before.col) / spacing.row
            right = (before.row - after.row) / spacing.col
            scale = 1 / max(length(down, right), 1e-100)
            job.out[first + i] = Point(scale * down / spacing.row, scale * right / spacing.col)
    return 0


cdef Point *find_normals(
    const Polygons *curves, Point spacing, Arena arena, int n_threads
) except NULL nogil:
    """The steps that move each point out of its object by one unit; 0 where it has no direction."""
    cdef Point *out = <Point *>arena.take(n_points(curves), sizeof(Point))
    cdef Normals job = Normals(curves, spacing, out)
    share_curves(write_normals, &job, curves, n_threads)
    return out


def normals(points, bounds, bint closed, spacing):
    """Return the steps, in pixels, that move each point outwards by one unit of `spacing`."""
    cdef Polygons curves = borrow(points, bounds, closed)
    cdef Arena arena = Arena()
    curves.points = find_normals(&curves, Point(spacing[0], spacing[1]), arena, 1)
    return points_of(&curves)


cdef struct Pivot:
    double first, second  # the factor's entries below the diagonal
    double diagonal, row, col


cdef void smooth_curve(
    const Point *curve, const double *weights, const double *tensions, double stiffness,
    Py_ssize_t n, Py_ssize_t wrap, Pivot *pivots, Point *out,
) noexcept nogil:
    """Solve the five-diagonal system of `smooth` by an LDLᵀ factorisation."""
    cdef Py_ssize_t m = n + 2 * wrap, j, i
    cdef Pivot last = Pivot(0, 0, 0, 0, 0), older = last, pivot
    cdef double pull, last_pull = 0, bend, last_bend = 0, next_bend
    for j in range(m):
        i = vertex(j - wrap, n, True)
        pull = (tensions[i] + tensions[vertex(i + 1, n, True)]) / 2 if j < m - 1 else 0
        bend = stiffness if 0 < j < m - 1 else 0
        next_bend = stiffness if j < m - 2 else 0
        pivot.diagonal = (
            weights[i] + pull + last_pull + last_bend + 4 * bend + next_bend
            - last.first * last.first * last.diagonal - older.second * older.second * older.diagonal
        )
        pivot.first = (
            -pull - 2 * (bend + next_bend) - last.first * last.second * last.diagonal
        ) / pivot.diagonal
        pivot.second = next_bend / pivot.diagonal
        pivot.row = weights[i] * curve[i].row - last.first * last.row - older.second * older.row
        pivot.col = weights[i] * curve[i].col - last.first * last.col - older.second * older.col
        pivots[j] = pivot
        older, last, last_pull, last_bend = last, pivot, pull, bend
    last = older = Pivot(0, 0, 0, 0, 0)
    for j in range(m - 1, wrap - 1, -1):
        pivot = pivots[j]
        pivot.row = pivot.row / pivot.diagonal - pivot.first * last.row - pivot.second * older.row
        pivot.col = pivot.col / pivot.diagonal - pivot.first * last.col - pivot.second * older.col
        older, last = last, pivot
        if j < wrap + n:
            out[j - wrap] = Point(pivot.row, pivot.col)


cdef struct Smoothing:
    Polygons curves
    const double *weights
    const double *tensions
    double stiffness
    Py_ssize_t wrap, room
    Pivot *pivots  # `room` for each thread
    Point *out


cdef Py_ssize_t smooth_curves(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Smoothing *job = <Smoothing *>context
    cdef Py_ssize_t k, at, n
    for k in range(first, stop):
        at, n = job.curves.bounds[k], job.curves.bounds[k + 1] - job.curves.bounds[k]
        smooth_curve(
            job.curves.points + at, job.weights + at, job.tensions + at, job.stiffness,
            n, min(n, job.wrap), job.pivots + thread * job.room, job.out + at,
        )
    return 0


cdef int smooth(
    Polygons *curves, const double *weights, const double *tensions, double stiffness, Arena arena,
    int n_threads,
) except -1 nogil:
    """Move to the x that minimises Σ weights |x - points|² + tensions |x′|² + stiffness |x″|²."""
    cdef Py_ssize_t wrap = 0, room = 1, k
    # A closed curve is solved as an open one that overlaps itself beyond the smoother's reach.
    if curves.closed:
        wrap = <Py_ssize_t>(40 + 10 * sqrt(sqrt(clip(stiffness, 0, 1e12))))
    for k in range(curves.count):
        room = max(room, curves.bounds[k + 1] - curves.bounds[k] + 2 * wrap)
    n_threads = max(1, min(n_threads, n_points(curves) // (2 * room)))
    cdef Pivot *pivots = <Pivot *>arena.take(n_threads * room, sizeof(Pivot))
    cdef Point *out = <Point *>arena.take(n_points(curves), sizeof(Point))
    cdef Smoothing job = Smoothing(curves[0], weights, tensions, stiffness, wrap, room, pivots, out)
    share_curves(smooth_curves, &job, curves, n_threads)
    curves.points = out
    return 0
