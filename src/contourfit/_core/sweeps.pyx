"""Runs a sequence of the solver's kernels in one pass through memory, on any number of threads."""

from contourfit._core.grid cimport cf_floats
from contourfit._core.parallel cimport cf_share

cdef enum:
    WAVE_PIXELS = 5 << 15  # in one strip of each layer that a wave spans; they stay in cache
    DEEPEST_WAVE = 8  # layers; more would leave strips that are mostly overlap
    STRIP_ROWS = 16  # at least; those at the side of a strip are read by the next one too
    SLABS_PER_THREAD = 16  # at most, in each round; many, so that the threads finish together
    MOST_SLABS = 1024  # in each round
    ROUND_PIXELS = 1 << 23  # for each thread; about the most between two chances to interrupt


cdef void add_stage(
    Plan *plan, cf_kernel kernel, int behind, int ahead, const float *fetches=NULL
) noexcept nogil:
    """Queue a kernel that reads this many layers on each side of its own."""
    cdef Stage stage = Stage(kernel, behind, ahead, fetches)
    if plan.n_stages:
        stage.behind += plan.stages[plan.n_stages - 1].behind
        stage.ahead += plan.stages[plan.n_stages - 1].ahead
    plan.stages[plan.n_stages] = stage
    plan.n_stages += 1


cdef void run_stages(Plan *plan, int n_threads) noexcept nogil:
    """Empty the queue, with the same result as finishing each stage before starting the next.

    If it is interrupted, it returns early and leaves the grid unusable.
    """
    cdef int first = 0, end, last = plan.n_stages - 1
    plan.n_stages = 0
    if n_threads == 1 and plan.grid.n_pixels < ROUND_PIXELS:
        sweep(plan, 0, last, -reach(plan, 0, last), plan.n_layers + reach(plan, 0, last) + 1)
        return
    while first <= last:  # a stack of few planes has no room for all the stages at once
        end = last
        while end > first and reach(plan, first, end) * n_threads > plan.n_layers:
            end -= 1
        if not sweep_slabs(plan, first, end, n_threads):
            return
        first = end + 1


cdef inline Py_ssize_t lag_of(const Plan *plan, int first, int last) noexcept nogil:
    """How many layers one stage keeps behind another."""
    return plan.stages[last].ahead - plan.stages[first].ahead


cdef inline Py_ssize_t reach(const Plan *plan, int first, int last) noexcept nogil:
    """How many layers the seam between two slabs spans."""
    return plan.stages[last].behind - plan.stages[first].behind + lag_of(plan, first, last)


cdef struct Round:  # of slabs, from number `done` on
    const Plan *plan
    int first_stage, last_stage
    Py_ssize_t n_slabs, done
    bint is_last
    bint after_seam[MOST_SLABS]  # slabs that one thread swept in one go have no seam between them
    Py_ssize_t seams[MOST_SLABS]  # as layers


cdef inline Py_ssize_t first_layer(const Round *job, Py_ssize_t slab) noexcept nogil:
    return 1 + (job.done + slab) * job.plan.n_layers // job.n_slabs


cdef Py_ssize_t sweep_insides(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Round *job = <Round *>context
    cdef Py_ssize_t slab
    for slab in range(first, stop):
        job.after_seam[slab] = slab == first
    low, high = first_layer(job, first), first_layer(job, stop)
    sweep(job.plan, job.first_stage, job.last_stage, low, high)
    return 0


cdef Py_ssize_t sweep_seams(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    """The two at the frame are half as much work as the others, so they count as one."""
    cdef Round *job = <Round *>context
    cdef Py_ssize_t seam, end = job.plan.n_layers + 1
    for seam in range(first, stop):
        sweep(job.plan, job.first_stage, job.last_stage, job.seams[seam], job.seams[seam])
    if first == 0 and job.is_last:
        sweep(job.plan, job.first_stage, job.last_stage, end, end)
    return 0


cdef bint sweep_slabs(const Plan *plan, int first, int last, int n_threads) noexcept nogil:
    """In each round, sweep some slabs and then their seams. Return false if interrupted."""
    cdef Py_ssize_t most = plan.n_layers // max(reach(plan, first, last), 1)  # or seams would meet
    cdef Py_ssize_t n_rounds = min(plan.grid.n_pixels // ROUND_PIXELS + 1, most)
    n_rounds = max(n_rounds // n_threads, 1)
    most //= n_rounds
    cdef Py_ssize_t count = n_threads * min(max(most // (4 * n_threads), 1), SLABS_PER_THREAD)
    count = min(count, most, MOST_SLABS)
    cdef Round job
    cdef Py_ssize_t index, slab, n_seams
    job.plan, job.first_stage, job.last_stage, job.n_slabs = plan, first, last, n_rounds * count
    for index in range(n_rounds):
        if index and plan.interrupted != NULL and plan.interrupted(plan.context):
            return False
        job.done, job.is_last, n_seams = index * count, index == n_rounds - 1, 0
        cf_share(sweep_insides, &job, count, 1, n_threads)
        for slab in range(count):
            job.seams[n_seams] = first_layer(&job, slab)
            n_seams += job.after_seam[slab]
        cf_share(sweep_seams, &job, n_seams, 1, n_threads)
    return True


cdef void sweep(
    const Plan *plan, int first, int last, Py_ssize_t low, Py_ssize_t high
) noexcept nogil:
    """Large planes do not stay in cache, so they are swept in strips of rows, one after another."""
    cdef Py_ssize_t row = plan.grid.row_size, n_rows = (plan.grid.layer_size + row - 1) // row
    cdef Py_ssize_t lag = lag_of(plan, first, last), n_strips = 1, strip, start, stop = 0
    cdef Py_ssize_t strip_rows = WAVE_PIXELS // min(lag + 1, <Py_ssize_t>DEEPEST_WAVE) // row
    if plan.grid.block_size < plan.grid.layer_size:
        n_strips = max(n_rows // max(strip_rows, <Py_ssize_t>STRIP_ROWS), 1)
    for strip in range(n_strips):
        start, stop = stop, (strip + 1) * (n_rows + lag) // n_strips * row
        sweep_strip(plan, first, last, low, high, start, stop)


cdef void sweep_strip(
    const Plan *plan, int first, int last, Py_ssize_t low, Py_ssize_t high, Py_ssize_t start,
    Py_ssize_t stop,
) noexcept nogil:
    """Run the stages as a wave, each just behind the last, while its layers are still in cache.

    The slab [low, high) gets what it can do without its neighbours, which is less at each stage.
    With low == high it gets what the slabs on both sides of that seam had to leave.
    Within a layer, a stage lags the pixels [start, stop) by as many rows as it lags in layers.
    """
    cdef const cf_grid *grid = plan.grid
    cdef bint is_seam = low == high, in_seam
    cdef Py_ssize_t front, lag, layer, left, right, at
    cdef Py_ssize_t needed = max(start - lag_of(plan, first, last) * grid.row_size, 0)
    cdef int index
    for front in range(low, low + reach(plan, first, last) if is_seam else high):
        for index in range(first, last + 1):
            lag = lag_of(plan, first, index)
            layer = front - lag
            in_seam = layer < low + plan.stages[index].behind - plan.stages[first].behind
            left = max(start - lag * grid.row_size, 0)
            right = min(stop - lag * grid.row_size, grid.layer_size)
            if in_seam == is_seam and 1 <= layer <= plan.n_layers and left < right:
                coming = in_next_layer(plan, index, front, needed, min(stop, grid.layer_size))
                at = layer * grid.layer_size
                plan.stages[index].kernel(grid, at + left, at + right, coming)


cdef inline cf_floats in_next_layer(
    const Plan *plan, int stage, Py_ssize_t front, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """What a stage is to fetch of these pixels, in the layer that the wave reaches next."""
    cdef const float *array = plan.stages[stage].fetches
    if array == NULL or not 0 <= front < plan.n_layers:
        return cf_floats(NULL, 0)
    return cf_floats(array + (front + 1) * plan.grid.layer_size + start, stop - start)
