"""Drives the primal-dual kernels: lays out the grid, plans the batches and decides when to stop.

csrc/primal_dual.h explains runs, layers and blocks.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, log
from libc.stdint cimport uint32_t, uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from contourfit._core.arena cimport Arena, address, start_of
from contourfit._core.grid cimport (
    CF_RUN, cf_arrays, cf_block, cf_floats, cf_grid, cf_primal_dual, cf_primal_dual_select
)
from contourfit._core.memory cimport empty
from contourfit._core.sweeps cimport MOST_STAGES, Plan, add_stage, run_stages

import numpy as np

cdef const cf_primal_dual *kernels = cf_primal_dual_select()

cdef enum:
    CACHE_LINE = 64
    BLOCK_PIXELS = 1024  # at least; enough to outweigh the call of a kernel
    SMALL_IMAGE = 1 << 16  # pixels; the padding of a smaller one costs little
    LONG_ROW = 128  # pixels; a shorter one is too little for a block
    LARGE_PLANE = 1 << 15  # pixels; a larger one has several blocks
    PIXELS_PER_THREAD = 16384  # at least; enough to outweigh waking it
    CACHED_PIXELS = 1 << 19  # a smaller grid stays in the cache from one batch to the next
    SHORTEST_BATCH = 6  # iterations between two measurements of the gap
    LONGEST_BATCH = (MOST_STAGES - 2) // 2
    BATCH_UPDATES = 1 << 27  # at most, in pixels times iterations, so that cancelling is prompt


# Memory -------------------------------------------------------------------------------------------

cdef inline Py_ssize_t round_up(Py_ssize_t value, Py_ssize_t step) noexcept nogil:
    return (value + step - 1) // step * step


cdef inline Py_ssize_t count_blocks(const cf_grid *grid) noexcept nogil:
    return grid.n_pixels // grid.block_size


cdef void shape_rows(cf_grid *grid, bint may_pack) noexcept nogil:
    """Padding is quicker to work with, up to a sixteenth of a row or a tenth of a plane."""
    cdef Py_ssize_t width = grid.size[0], n_rows
    cdef bint is_large = width * grid.size[1] * grid.size[2] >= SMALL_IMAGE
    grid.row_axis = 2 if grid.ndim == 3 and grid.size[1] > grid.size[2] else 1
    grid.row_stride = grid.row_size = round_up(width, CF_RUN)
    grid.is_thin = False
    if may_pack and is_large and 16 * (grid.row_size - width) > width:
        grid.row_stride = width
    elif is_large and grid.ndim == 3 and width >= LONG_ROW:
        n_rows = grid.size[grid.row_axis]
        grid.is_thin = 10 * ((n_rows + 1) * grid.row_size - n_rows * width) > n_rows * width


cdef cf_grid shape_grid(const Problem *problem, bint may_pack=True) noexcept nogil:
    cdef cf_grid grid
    cdef int axis, last = problem.ndim - 1
    grid.ndim = problem.ndim
    for axis in range(3):
        grid.size[axis] = problem.shape[last - axis] if axis <= last else 1
    shape_rows(&grid, may_pack)
    cdef int inner = grid.row_axis, outer = 3 - inner, layered = outer if grid.ndim == 3 else inner
    cdef Py_ssize_t padding = grid.row_stride if grid.ndim == 3 and not grid.is_thin else 0
    grid.plane_stride = round_up(padding + grid.size[inner] * grid.row_stride, CF_RUN)
    grid.block_size = grid.layer_size = round_up(BLOCK_PIXELS, grid.row_size)
    if grid.is_thin:
        grid.block_size, grid.layer_size = grid.row_size, grid.plane_stride
    elif grid.ndim == 3 and grid.plane_stride > LARGE_PLANE:
        grid.layer_size = grid.plane_stride = round_up(grid.plane_stride, grid.block_size)
    elif grid.ndim == 3:
        grid.block_size = grid.layer_size = round_up(BLOCK_PIXELS, grid.plane_stride)
    grid.stride[0], grid.stride[inner], grid.stride[outer] = 1, grid.row_stride, grid.plane_stride
    grid.origin = grid.layer_size + padding
    grid.n_pixels = round_up(grid.size[layered] * grid.stride[layered], grid.layer_size)
    grid.n_pixels += 2 * grid.layer_size
    grid.arrays = cf_arrays(
        problem.cost, problem.weights, problem.start, problem.valid, problem.seeds, NULL, NULL
    )
    grid.start_dual = NULL
    return grid


cdef void *take(uintptr_t *cursor, size_t n_bytes) noexcept nogil:
    cdef uintptr_t start = (cursor[0] + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE
    cursor[0] = start + n_bytes
    return <void *>start


cdef size_t place_kept(cf_grid *grid, void *memory) noexcept nogil:
    """Place what outlasts the iteration in `memory`, and return the bytes needed."""
    cdef uintptr_t cursor = <uintptr_t>memory
    grid.state = <float *>take(&cursor, (1 + grid.ndim) * grid.n_pixels * sizeof(float))
    grid.blocks = <cf_block *>take(&cursor, count_blocks(grid) * sizeof(cf_block))
    return cursor - <uintptr_t>memory + CACHE_LINE


cdef size_t place_extrapolated(cf_grid *grid, void *memory) noexcept nogil:
    """Place the array whose memory the field can have afterwards, and return the bytes needed."""
    cdef uintptr_t cursor = <uintptr_t>memory
    grid.extrapolated = <float *>take(&cursor, grid.n_pixels * sizeof(float))
    return cursor - <uintptr_t>memory + CACHE_LINE


cdef size_t place_scratch(cf_grid *grid, void *memory) noexcept nogil:
    """Place what only the iteration needs in `memory`, and return the bytes needed."""
    cdef uintptr_t cursor = <uintptr_t>memory
    cdef size_t n_bytes = grid.n_pixels * sizeof(float), n_runs = grid.n_pixels // CF_RUN
    grid.cost = <float *>take(&cursor, n_bytes)
    grid.weight = <float *>take(&cursor, n_bytes) if grid.arrays.weights else NULL
    grid.inside = <uint8_t *>take(&cursor, n_runs)
    grid.ends_row = <uint8_t *>take(&cursor, n_runs)
    grid.unsettled = <uint8_t *>take(&cursor, n_runs)
    grid.active = <uint8_t *>take(&cursor, n_runs)
    grid.changed = <uint8_t *>take(&cursor, n_runs)
    grid.gap = <float *>take(&cursor, n_runs * sizeof(float))
    grid.perimeter = <float *>take(&cursor, n_runs * sizeof(float))
    grid.listed = <uint32_t *>take(&cursor, n_runs * sizeof(uint32_t))
    grid.row_ends = <float *>take(&cursor, 2 * CF_RUN * sizeof(float))
    return cursor - <uintptr_t>memory + CACHE_LINE


# The solver ---------------------------------------------------------------------------------------

cdef Plan empty_plan(const cf_grid *grid) noexcept nogil:
    cdef Plan plan
    plan.grid = grid
    plan.n_layers = grid.n_pixels // grid.layer_size - 2
    plan.interrupted, plan.context, plan.n_stages = NULL, NULL, 0
    return plan


cdef inline int threads_for(const Problem *problem, Py_ssize_t n_pixels) noexcept nogil:
    return <int>max(1, min(problem.n_threads, n_pixels // PIXELS_PER_THREAD))


cdef double voxel_volume(const Problem *problem) noexcept nogil:
    cdef double area = problem.spacing[0] * problem.spacing[1]
    return area * problem.spacing[2] if problem.ndim == 3 else area


cdef double finest_spacing(const Problem *problem) noexcept nogil:
    return min(problem.spacing[0], problem.spacing[1], problem.spacing[problem.ndim - 1])


cdef double cost_unit(const Problem *problem) noexcept nogil:
    """The cost that balances one face of boundary; floored so that its inverse fits a float."""
    return max(problem.weight / finest_spacing(problem), 1e-36)


cdef void begin(const Problem *problem, cf_grid *grid, Plan *plan) noexcept nogil:
    """Load the problem in units where the typical weight is 1, and measure the starting point."""
    cdef int axis, lane
    for lane in range(-CF_RUN, CF_RUN):
        grid.row_ends[CF_RUN + lane] = NAN if lane >= 0 and lane % grid.row_stride == 0 else 0
    grid.slope[2] = 1
    for axis in range(grid.ndim):
        grid.slope[axis] = finest_spacing(problem) / problem.spacing[grid.ndim - 1 - axis]
    grid.offset = problem.offset
    grid.sigma = 1
    grid.cost_scale = 1 / cost_unit(problem)
    grid.weight_scale = 1 / (cost_unit(problem) * finest_spacing(problem))
    # Under 1, so that the runs which rest cannot use up all of the tolerance.
    grid.settled_gap = 0.75 * problem.tol
    if problem.weight == 0:  # the cold start, a threshold, is the answer
        grid.arrays.start = grid.start_dual = NULL
    kernels.load(grid, 0, grid.layer_size, cf_floats(NULL, 0))
    kernels.load(grid, grid.n_pixels - grid.layer_size, grid.n_pixels, cf_floats(NULL, 0))
    add_stage(plan, kernels.load, 0, 0)
    if grid.start_dual:  # its dual variable may be infeasible under these weights and this region
        add_stage(plan, kernels.ascend, 0, 1)
    add_stage(plan, kernels.measure, 1, 1)
    run_stages(plan, threads_for(problem, grid.n_pixels))


cdef const float *array_to_fetch(const cf_grid *grid, Py_ssize_t turn) noexcept nogil:
    """Each in turn. Otherwise the first stage would wait for memory, and the rest leave it idle."""
    if grid.n_pixels < CACHED_PIXELS:
        return NULL
    if turn <= grid.ndim:
        return grid.state + turn * grid.n_pixels
    turn -= 1 + grid.ndim
    return grid.cost if turn == 0 else grid.extrapolated if turn == 1 else NULL


cdef void advance(Plan *plan, Py_ssize_t n_iter, int n_threads) noexcept nogil:
    cdef Py_ssize_t step
    add_stage(plan, kernels.activate, 0, 0)
    for step in range(n_iter):
        add_stage(plan, kernels.descend, 1, 0)
        add_stage(plan, kernels.ascend, 0, 1, array_to_fetch(plan.grid, step))
    add_stage(plan, kernels.measure, 1, 1)
    run_stages(plan, n_threads)


cdef cf_block sum_blocks(const cf_grid *grid) noexcept nogil:
    cdef cf_block total = cf_block(0, 0, 0, 0, 0)
    cdef Py_ssize_t block, padding = grid.layer_size // grid.block_size
    for block in range(padding, count_blocks(grid) - padding):
        total.gap += grid.blocks[block].gap
        total.perimeter += grid.blocks[block].perimeter
        total.data += grid.blocks[block].data
        total.area += grid.blocks[block].area
        total.n_listed += grid.blocks[block].n_listed
    return total


# Gaps so far. All but the last are relative to the boundary term, like the tolerance.
ctypedef struct History:
    double first, least, at_last_rest


cdef void steer(cf_grid *grid, History *history, double gap, Py_ssize_t n_iter) noexcept nogil:
    """Choose the next batch's steps and whether runs may rest, given the absolute gap."""
    # Runs that rest and wake freely can cycle for ever. Between two halvings of the gap the
    # active set only grows, so it becomes fixed, and on a fixed set the iteration converges.
    grid.may_rest = gap <= history.at_last_rest / 2
    if grid.may_rest:
        history.at_last_rest = gap
    # A gap that stays large means that u has far to go under weak costs, and longer primal steps
    # get it there several times sooner. They would slow the last digits, which depend on p.
    grid.sigma = 1 if history.least < 0.02 else min(max(30.0 / (n_iter + 1), 1.0 / 16), 1.0)


cdef double share_done(const Problem *problem, History *history, Py_ssize_t n_iter) noexcept nogil:
    """Assumes that the gap falls by a similar factor in each batch."""
    cdef double done = <double>n_iter / problem.max_iter
    if history.least <= problem.tol:  # only `min_iter` keeps it going
        return 1
    if problem.tol == 0:
        return done
    return max(done, log(history.first / history.least) / log(history.first / problem.tol))


cdef void iterate(
    const Problem *problem,
    cf_grid *grid,
    Plan *plan,
    Result *result,
    Progress progress,
    Py_ssize_t min_iter,
) noexcept nogil:
    """Iterate until the gap is within the tolerance, and fill `result` but for two sums."""
    cdef cf_block total
    cdef History history = History(INFINITY, INFINITY, INFINITY)
    cdef double gap
    cdef Py_ssize_t batch, busy
    cdef bint finished
    begin(problem, grid, plan)
    result.n_iter = 0
    while True:
        total = sum_blocks(grid)
        if problem.weight == 0:
            total.gap = 0
        gap = total.gap / max(total.perimeter, 1.0)
        history.least = min(history.least, gap)
        if result.n_iter == 0:
            history.first = gap
        finished = result.n_iter >= (min_iter if gap <= problem.tol else problem.max_iter)
        result.cancelled = progress != NULL and progress(
            1 if finished else share_done(problem, &history, result.n_iter), plan.context
        )
        if finished or result.cancelled:
            break
        steer(grid, &history, total.gap, result.n_iter)
        busy = total.n_listed * CF_RUN
        batch = min(SHORTEST_BATCH + result.n_iter // 8, LONGEST_BATCH)
        batch = min(batch, 1 + BATCH_UPDATES // (busy + 1), problem.max_iter - result.n_iter)
        advance(plan, batch, threads_for(problem, busy))
        result.n_iter += batch
    result.converged = gap <= problem.tol and not result.cancelled
    result.gap = total.gap * cost_unit(problem) * voxel_volume(problem)
    result.perimeter = total.perimeter / finest_spacing(problem) * voxel_volume(problem)


cdef void finish(
    const Problem *problem, cf_grid *grid, Plan *plan, float *field, uint8_t *mask, Result *result
) noexcept nogil:
    grid.arrays.field = field
    grid.arrays.mask = mask
    add_stage(plan, kernels.store, 0, 0)
    run_stages(plan, threads_for(problem, grid.n_pixels))
    cdef cf_block total = sum_blocks(grid)
    result.data = total.data * voxel_volume(problem)
    result.area = total.area * voxel_volume(problem)


cdef size_t place_all(cf_grid *grid, char *memory) noexcept nogil:
    cdef size_t n_bytes = place_kept(grid, memory)
    n_bytes += place_scratch(grid, <void *>(<uintptr_t>memory + n_bytes))
    return n_bytes + place_extrapolated(grid, <void *>(<uintptr_t>memory + n_bytes))


cdef int solve(
    const Problem *problem,
    float *field,
    uint8_t *mask,
    Result *result,
    Progress progress,
    void *context,
) noexcept nogil:
    cdef cf_grid grid = shape_grid(problem)
    cdef char *memory = <char *>malloc(place_all(&grid, NULL))
    if memory == NULL:
        return -1
    place_all(&grid, memory)
    cdef Plan plan = empty_plan(&grid)
    plan.context = context
    iterate(problem, &grid, &plan, result, progress, 0)
    finish(problem, &grid, &plan, field, mask, result)
    free(memory)
    return 0


# Python's entry -----------------------------------------------------------------------------------

cdef class Reporter:
    """Passes progress to a Python callback, lets Ctrl-C through, and keeps what either raises."""

    cdef object callback, error
    cdef Py_ssize_t period, n_calls

    def __init__(self, callback, Py_ssize_t n_pixels):
        self.callback = callback
        # Waiting for the GIL can take longer than a batch, so do it no more often than needed.
        self.period = 1 if callback is not None else 1 + (1 << 20) // n_pixels

    cdef bint report(self, double fraction) noexcept nogil:
        self.n_calls += 1
        return self.n_calls % self.period == 0 and self.ask_python(fraction, True)

    cdef bint ask_python(self, double fraction, bint with_callback) noexcept with gil:
        if self.error is not None:
            return True
        try:
            PyErr_CheckSignals()
            return with_callback and self.callback is not None and self.callback(fraction)
        except BaseException as error:
            self.error = error
            return True

    cdef bint watch(
        self, const Problem *problem, cf_grid *grid, Py_ssize_t min_iter, float *field,
        uint8_t *mask, Result *result,
    ) noexcept nogil:
        """Solve on a grid that has its memory. Return false if there is an error to raise."""
        cdef Plan plan = empty_plan(grid)
        plan.interrupted, plan.context = interrupted, <void *>self
        iterate(problem, grid, &plan, result, report, min(min_iter, problem.max_iter))
        if self.error is None:
            finish(problem, grid, &plan, field, mask, result)
        return self.error is None

    cdef raise_error(self):
        if self.error is not None:
            raise self.error


cdef bint report(double fraction, void *reporter) noexcept nogil:
    return (<Reporter>reporter).report(fraction)


cdef bint interrupted(void *reporter) noexcept nogil:
    return (<Reporter>reporter).ask_python(0, False)


cdef int describe(
    Problem *problem, cost, double weight, double offset, spacing, valid, double tol,
    Py_ssize_t max_iter, int n_threads,
) except -1:
    """Fill in the plain problem."""
    shape = cost.shape
    if len(shape) not in (2, 3) or 0 in shape:
        raise ValueError(f"the costs must be 2-D or 3-D and not empty, but have shape {shape}")
    memset(problem, 0, sizeof(Problem))
    problem.ndim = len(shape)
    for axis in range(problem.ndim):
        problem.shape[axis], problem.spacing[axis] = shape[axis], spacing[axis]
    problem.cost = <float *>address(cost, shape, np.float32)
    problem.valid = <uint8_t *>address(valid, shape, np.bool_)
    problem.weight, problem.offset, problem.n_threads = weight, offset, n_threads
    problem.tol, problem.max_iter = tol, max_iter
    return 0


def solve_for_masks(
    list costs, double weight, *, double offset, spacing, list valids, double tol,
    Py_ssize_t min_iter, Py_ssize_t max_iter, int n_threads,
):
    """Solve problems in turn without the GIL. Return their masks, and `Result`s without sums."""
    cdef Py_ssize_t k, count = len(costs), n_bytes = 0
    cdef Arena arena = Arena()
    cdef Problem *problems = <Problem *>arena.take(count, sizeof(Problem))
    cdef Result *results = <Result *>arena.take(count, sizeof(Result))
    cdef uint8_t **outs = <uint8_t **>arena.take(count, sizeof(uint8_t *))
    cdef cf_grid grid
    masks = [np.empty(cost.shape, np.bool_) for cost in costs]
    for k, (cost, valid) in enumerate(zip(costs, valids, strict=True)):
        describe(&problems[k], cost, weight, offset, spacing, valid, tol, max_iter, n_threads)
        grid, outs[k] = shape_grid(&problems[k]), <uint8_t *>start_of(masks[k])
        n_bytes = max(n_bytes, <Py_ssize_t>place_all(&grid, NULL))
    cdef char *memory = <char *>arena.take(n_bytes, 1)
    cdef Reporter reporter = Reporter(None, max([cost.size for cost in costs]))
    with nogil:
        for k in range(count):
            grid = shape_grid(&problems[k])
            place_all(&grid, memory)
            if not reporter.watch(&problems[k], &grid, min_iter, NULL, outs[k], &results[k]):
                break
    reporter.raise_error()
    return masks, [results[k] for k in range(count)]


def solve_arrays(
    cost, double weight, *, double offset, weights, spacing, valid, seeds, start, start_dual,
    double tol, Py_ssize_t min_iter, Py_ssize_t max_iter, int n_threads, callback, bint may_pack,
):
    """Return the members of `Result`, with the field, mask, dual variable and offset costs."""
    cdef Problem problem
    cdef Result result
    describe(&problem, cost, weight, offset, spacing, valid, tol, max_iter, n_threads)
    shape = cost.shape
    problem.weights = <float *>address(weights, shape, np.float32)
    problem.seeds = <int32_t *>address(seeds, shape, np.int32)
    problem.start = <float *>address(start, shape, np.float32)

    cdef cf_grid grid = shape_grid(&problem, may_pack)
    kept = empty([place_kept(&grid, NULL)], np.uint8)
    scratch = empty([place_scratch(&grid, NULL)], np.uint8)
    reused = empty([place_extrapolated(&grid, NULL)], np.uint8)
    cdef char *kept_data = <char *>start_of(kept)
    place_kept(&grid, kept_data)
    place_scratch(&grid, start_of(scratch))
    place_extrapolated(&grid, start_of(reused))
    grid.start_dual = <float *>address(start_dual, (grid.ndim, grid.n_pixels), np.float32)

    cdef Reporter reporter = Reporter(callback, grid.n_pixels)
    field, mask = np.ndarray(shape, np.float32, reused), np.empty(shape, np.bool_)
    cdef float *field_data = <float *>start_of(field)
    cdef uint8_t *mask_data = <uint8_t *>start_of(mask)
    with nogil:
        reporter.watch(&problem, &grid, min_iter, field_data, mask_data, &result)
    reporter.raise_error()

    state = kept[<char *>grid.state - kept_data:]
    state = np.ndarray((1 + grid.ndim, grid.n_pixels), np.float32, state)
    strides = [grid.stride[axis] * sizeof(float) for axis in reversed(range(grid.ndim))]
    cost_copy = np.ndarray(shape, np.float32, state[0, grid.origin:], strides=strides)
    return dict(result, field=field, mask=mask, cost=cost_copy, dual=state[1:])
