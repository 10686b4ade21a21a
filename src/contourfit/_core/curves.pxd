from contourfit._core.arena cimport Arena
from contourfit._core.parallel cimport cf_share, cf_task

cdef enum:
    POINTS_PER_THREAD = 2048  # at least; enough to outweigh waking it

cdef struct Point:
    double row, col

# Polygon k is points[bounds[k]:bounds[k + 1]], and is never empty.
cdef struct Polygons:
    Point *points
    Py_ssize_t *bounds
    Py_ssize_t count
    bint closed


cdef inline double clip(double value, double low, double high) noexcept nogil:
    return high if value > high else value if value > low else low  # NaN gives `low`


cdef inline Py_ssize_t n_points(const Polygons *curves) noexcept nogil:
    return curves.bounds[curves.count]


cdef inline void share_curves(
    cf_task task, void *job, const Polygons *curves, int n_threads
) noexcept nogil:
    cf_share(task, job, curves.count, 1, min(n_threads, n_points(curves) // POINTS_PER_THREAD))


cdef Polygons borrow(points, bounds, bint closed) except *
cdef object points_of(const Polygons *curves)
cdef object bounds_of(const Polygons *curves)

# These leave the old points as they were, and take new ones from the arena.
cdef int resample(Polygons *curves, Arena arena, int n_threads) except -1 nogil
cdef int smooth(
    Polygons *curves, const double *weights, const double *tensions, double stiffness, Arena arena,
    int n_threads,
) except -1 nogil
cdef Point *find_normals(
    const Polygons *curves, Point spacing, Arena arena, int n_threads
) except NULL nogil
