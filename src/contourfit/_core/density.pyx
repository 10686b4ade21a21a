"""A weighted sum of Gaussian kernels, indexed by cell so that a point visits only those near."""

from libc.math cimport INFINITY, M_PI, NAN, isfinite, log, sqrt
from libc.string cimport memset

from contourfit._core.arena cimport Arena, start_of
from contourfit._core.memory cimport empty
from contourfit._core.parallel cimport BRIEF, cf_share
from contourfit._core.raising cimport check_signals

import numpy as np

cdef extern from "density.h" nogil:
    enum: CF_CELL_SIZE
    ctypedef struct cf_samples:
        const double *rows
        const double *cols
        const double *precisions
        const double *log_heights
        const Py_ssize_t *starts
        Py_ssize_t cell_rows, cell_cols
        double max_sigma, max_log_height, cutoff
    ctypedef struct cf_sum:
        double log_density, row_shift, col_shift
    ctypedef struct cf_density:
        cf_sum (*sum_at)(const cf_samples *, double, double) noexcept nogil
        void (*splat)(
            const cf_samples *, float *, Py_ssize_t, Py_ssize_t, Py_ssize_t
        ) noexcept nogil
    const cf_density *cf_density_select()
    Py_ssize_t cf_cell_of(double, Py_ssize_t)

cdef const cf_density *kernels = cf_density_select()

cdef enum:
    POINTS_PER_TASK = 512
    FEWEST_ROWS = 64  # in a task, which also visits the samples beside its rows
    PIXELS_PER_THREAD = 1 << 15
    FEW_SAMPLES = BRIEF // 16
    MOST_NEIGHBOURS = 64
    MOST_CELLS = 1 << 28  # along an axis
    POINTS_BETWEEN_SIGNALS = 1 << 18
    ROWS_BETWEEN_SIGNALS = 1024  # for each thread

MAX_NEIGHBOURS = MOST_NEIGHBOURS

cdef double EDGE_CUTOFF = 4
cdef double UNBROKEN_DISTANCE = 1.8  # the mean distance to five neighbours along a row of pixels
cdef double WIDEST = 2

cdef struct Index:
    cf_samples samples
    Py_ssize_t *order  # of the sorted samples, among those given
    Py_ssize_t count


cdef inline Py_ssize_t cell_of(const cf_samples *s, double row, double col) noexcept nogil:
    return cf_cell_of(row, s.cell_rows) * s.cell_cols + cf_cell_of(col, s.cell_cols)


cdef double mean_distance(const cf_samples *s, Py_ssize_t i, int k, double limit) noexcept nogil:
    """From sample i to the k nearest others, counting each as no farther than `limit`."""
    cdef double nearest[MOST_NEIGHBOURS]  # squared and ascending
    cdef double row = s.rows[i], col = s.cols[i], reach = min(limit, 4.0), squared, total = 0
    cdef Py_ssize_t band, j, left, right
    cdef const Py_ssize_t *starts
    cdef int rank
    while True:
        for rank in range(k):
            nearest[rank] = reach * reach
        left = cf_cell_of(col - reach, s.cell_cols)
        right = cf_cell_of(col + reach, s.cell_cols) + 1
        for band in range(
            cf_cell_of(row - reach, s.cell_rows), cf_cell_of(row + reach, s.cell_rows) + 1
        ):
            starts = s.starts + band * s.cell_cols
            for j in range(starts[left], starts[right]):
                squared = (s.rows[j] - row) ** 2 + (s.cols[j] - col) ** 2
                if squared < nearest[k - 1] and j != i:
                    rank = k - 1
                    while rank and nearest[rank - 1] > squared:
                        nearest[rank] = nearest[rank - 1]
                        rank -= 1
                    nearest[rank] = squared
        if nearest[k - 1] < reach * reach or not reach < limit:
            break
        reach = min(limit, 2 * reach)
    for rank in range(k):
        total += sqrt(nearest[rank])
    return total / k


cdef Index *sort_by_cell(const double[:, ::1] at, double cutoff, Arena arena) except NULL nogil:
    """Index the points by a counting sort. They have yet to be given weights and variances."""
    cdef Index *index = <Index *>arena.take(1, sizeof(Index))
    cdef cf_samples *s = &index.samples
    cdef Py_ssize_t n = at.shape[0], i, cell, place
    cdef double bottom = 0, right = 0
    for i in range(n):
        bottom, right = max(at[i, 0], bottom), max(at[i, 1], right)
    s.cell_rows, s.cell_cols = cf_cell_of(bottom, MOST_CELLS) + 1, cf_cell_of(right, MOST_CELLS) + 1
    cdef Py_ssize_t n_starts = s.cell_rows * s.cell_cols + 2
    cdef Py_ssize_t *starts = <Py_ssize_t *>arena.zeros(n_starts, sizeof(Py_ssize_t))
    cdef double *table = <double *>arena.take(4 * n, sizeof(double))
    s.rows, s.cols, s.precisions, s.log_heights = table, table + n, table + 2 * n, table + 3 * n
    s.starts, s.cutoff = starts, cutoff
    index.order, index.count = <Py_ssize_t *>arena.take(n, sizeof(Py_ssize_t)), n
    for i in range(n):
        starts[cell_of(s, at[i, 0], at[i, 1]) + 2] += 1
    for i in range(2, n_starts):
        starts[i] += starts[i - 1]
    for i in range(n):
        cell = cell_of(s, at[i, 0], at[i, 1])
        place, starts[cell + 1] = starts[cell + 1], starts[cell + 1] + 1
        index.order[place], table[place], table[n + place] = i, at[i, 0], at[i, 1]
    return index


cdef void weigh(Index *index, const double *weights, const double *variances) noexcept nogil:
    cdef cf_samples *s = &index.samples
    cdef Py_ssize_t place, i
    cdef double widest = 0
    s.max_log_height = -INFINITY
    for place in range(index.count):
        i = index.order[place]
        (<double *>s.precisions)[place] = 1 / variances[i]
        (<double *>s.log_heights)[place] = log(weights[i] / (2 * M_PI * variances[i]))
        s.max_log_height = max(s.max_log_height, s.log_heights[place])
        widest = max(widest, variances[i])
    s.max_sigma = sqrt(widest)


cdef struct Survey:  # of the sorted samples from `start` on
    const Index *index
    Py_ssize_t start
    int k
    double limit
    double *distances


cdef Py_ssize_t survey(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Survey *job = <Survey *>context
    cdef Py_ssize_t i
    for i in range(job.start + first, job.start + stop):
        job.distances[job.index.order[i]] = mean_distance(&job.index.samples, i, job.k, job.limit)
    return 0


cdef int measure_neighbours(
    const Index *index, int k, double limit, double *distances, int n_threads
) except -1 nogil:
    cdef Survey job = Survey(index, 0, k, limit, distances)
    cdef Py_ssize_t count
    while job.start < index.count:
        if job.start:
            check_signals()
        count = min(<Py_ssize_t>POINTS_BETWEEN_SIGNALS, index.count - job.start)
        cf_share(survey, &job, count, POINTS_PER_TASK, n_threads)
        job.start += count
    return 0


cdef struct Splatting:  # of the rows from `top` on
    const cf_samples *samples
    float *grid
    Py_ssize_t width, top


cdef Py_ssize_t splat_rows(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Splatting *job = <Splatting *>context
    memset(job.grid + (job.top + first) * job.width, 0, (stop - first) * job.width * sizeof(float))
    kernels.splat(job.samples, job.grid, job.width, job.top + first, job.top + stop)
    return 0


cdef Index *index_edges(
    const double[:, ::1] at, const double *lengths, double bandwidth, bint adapt, double *weights,
    double *variances, Arena arena, int n_threads,
) except NULL nogil:
    cdef Index *index = sort_by_cell(at, EDGE_CUTOFF, arena)
    cdef double widening = 1
    cdef Py_ssize_t i
    if adapt:
        measure_neighbours(index, 5, 6, variances, n_threads)
    for i in range(index.count):
        if adapt:
            widening = min(max(variances[i] / UNBROKEN_DISTANCE, 1), WIDEST)
        weights[i] = lengths[i] * (bandwidth * sqrt(2 * M_PI))
        variances[i] = (bandwidth * widening) ** 2
    weigh(index, weights, variances)
    return index


def edge_kernels(points, const double[::1] lengths, double bandwidth, bint adapt, int n_threads):
    """Return kernels that sum to 1 along an unbroken edge, for samples that stand for `lengths`.

    If they `adapt`, they widen on stray samples, and so flatten.
    """
    cdef const double[:, ::1] at = points
    cdef Py_ssize_t n = at.shape[0]
    if at.shape[1] != 2 or lengths.shape[0] != n:
        raise ValueError("each sample needs two coordinates and a length")
    cdef KernelSum result = KernelSum.__new__(KernelSum)
    cdef Arena arena = Arena()
    result.points = points
    result.weights, result.variances = empty([n], np.float64), empty([n], np.float64)
    cdef double *weights = <double *>start_of(result.weights)
    cdef double *variances = <double *>start_of(result.variances)
    if adapt or n > FEW_SAMPLES:
        with nogil:
            index = index_edges(
                at, &lengths[0], bandwidth, adapt, weights, variances, arena, n_threads
            )
    else:
        index = index_edges(at, &lengths[0], bandwidth, adapt, weights, variances, arena, 1)
    result.cutoff, result.memory, result.samples = EDGE_CUTOFF, arena, index
    return result


cdef struct Summing:
    void *samples  # a KernelSum
    const double *points
    Sum *sums


cdef Py_ssize_t sum_run(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Summing *job = <Summing *>context
    cdef Py_ssize_t i
    for i in range(first, stop):
        job.sums[i] = (<KernelSum>job.samples).at(job.points[2 * i], job.points[2 * i + 1])
    return 0


cdef void sum_at_each(
    KernelSum samples, const double *points, Py_ssize_t n, Sum *sums, int n_threads
) noexcept nogil:
    cdef Summing job = Summing(<void *>samples, points, sums)
    cf_share(sum_run, &job, n, POINTS_PER_TASK, n_threads)


cdef class KernelSum:
    """Σ weights[i] N(s; points[i], variances[i] I), for positive weights and variances."""

    def __init__(self, points, weights, variances, double cutoff):
        cdef const double[:, ::1] at = points
        cdef const double[::1] weight = weights, variance = variances
        if at.shape[1] != 2 or not at.shape[0] == weight.shape[0] == variance.shape[0]:
            raise ValueError("each sample needs two coordinates, a weight and a variance")
        cdef Arena arena = Arena()
        with nogil:
            index = sort_by_cell(at, cutoff, arena)
            weigh(index, &weight[0], &variance[0])
        self.points, self.weights, self.variances, self.cutoff = points, weights, variances, cutoff
        self.memory, self.samples = arena, index

    def __reduce__(self):
        return KernelSum, (self.points, self.weights, self.variances, self.cutoff)

    cdef Sum at(self, double row, double col) noexcept nogil:
        cdef const cf_samples *s = <cf_samples *>self.samples
        if not (isfinite(row) and isfinite(col)):
            return Sum(NAN, NAN, NAN)
        if s.max_sigma == 0:
            return Sum(-INFINITY, 0, 0)
        cdef cf_sum total = kernels.sum_at(s, row, col)
        return Sum(total.log_density, total.row_shift, total.col_shift)

    def evaluate(self, const double[:, ::1] points, int n_threads):
        """Return the log density at each point, and its fixed-point step."""
        if points.shape[1] != 2:
            raise ValueError("points must have shape (n, 2)")
        table = np.empty((points.shape[0], 3))  # a `Sum` in each row
        cdef Sum *sums = <Sum *>start_of(table)
        with nogil:
            sum_at_each(self, &points[0, 0], points.shape[0], sums, n_threads)
        return table[:, 0].copy(), table[:, 1:].copy()

    def on_grid(self, shape, int n_threads):
        """Return the density at the pixels near samples, for kernels of up to 4 pixels."""
        cdef float[:, ::1] grid = empty(shape, np.float32)
        cdef Splatting job = Splatting(<cf_samples *>self.samples, &grid[0, 0], grid.shape[1], 0)
        cdef Py_ssize_t count, least = max(PIXELS_PER_THREAD // max(job.width, 1), FEWEST_ROWS)
        with nogil:
            while job.top < grid.shape[0]:
                if job.top:
                    check_signals()
                count = min(n_threads * ROWS_BETWEEN_SIGNALS, grid.shape[0] - job.top)
                cf_share(splat_rows, &job, count, least, n_threads)
                job.top += count
        return grid.base

    def neighbour_distances(self, int k, double limit, int n_threads):
        """Return each sample's mean distance to its k nearest, each counted as at most `limit`."""
        if not (0 < k <= MOST_NEIGHBOURS and 0 < limit < INFINITY):
            raise ValueError("k or the limit is out of range")
        cdef const Index *index = <Index *>self.samples
        cdef double[::1] distances = np.empty(index.count)
        with nogil:
            measure_neighbours(index, k, limit, &distances[0], n_threads)
        return distances.base
