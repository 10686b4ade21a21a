from contourfit._core.arena cimport Arena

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


cdef Polygons borrow(
    const double[:, ::1] points, const Py_ssize_t[::1] bounds, bint closed
) except *
cdef object points_of(const Polygons *curves)
cdef object bounds_of(const Polygons *curves)

# These leave the old points as they were, and take new ones from the arena.
cdef int resample(Polygons *curves, Arena arena) except -1 nogil
cdef int smooth(
    Polygons *curves, const double *weights, const double *tensions, double stiffness, Arena arena,
    int n_threads,
) except -1 nogil
cdef Point *find_normals(const Polygons *curves, Point spacing, Arena arena) except NULL nogil
