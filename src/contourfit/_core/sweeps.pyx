"""Runs a sequence of the solver's kernels in one pass through memory, on any number of threads."""

from contourfit._core.parallel cimport cf_share

cdef enum:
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
    if n_threads == 1 and plan.n_pixels < ROUND_PIXELS:
        sweep(plan, 0, last, -reach(plan, 0, last), plan.n_layers + reach(plan, 0, last) + 1)
        return
    while first <= last:  # a stack of few planes has no room for all the stages at once
        end = last
        while end > first and reach(plan, first, end) * n_threads > plan.n_layers:
            end -= 1
        if not sweep_slabs(plan, first, end, n_threads):
            return
        first = end + 1


cdef inline Py_ssize_t reach(const Plan *plan, int first, int last) noexcept nogil:
    """How many layers the seam between two slabs spans."""
    cdef Stage start = plan.stages[first], end = plan.stages[last]
    return end.behind - start.behind + end.ahead - start.ahead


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
    cdef Py_ssize_t n_rounds = max(min(plan.n_pixels // ROUND_PIXELS + 1, most) // n_threads, 1)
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
    cdef Py_ssize_t lag = plan.stages[last].ahead - plan.stages[first].ahead
    cdef Py_ssize_t n_strips = max(plan.layer_blocks // STRIP_BLOCKS, 1), strip, start, stop = 0
    for strip in range(n_strips):
        start, stop = stop, (strip + 1) * (plan.layer_blocks + lag) // n_strips
        sweep_strip(plan, first, last, low, high, start, stop)


cdef void sweep_strip(
    const Plan *plan, int first, int last, Py_ssize_t low, Py_ssize_t high, Py_ssize_t start,
    Py_ssize_t stop,
) noexcept nogil:
    """Run the stages as a wave, each just behind the last, while its layers are still in cache.

    The slab [low, high) gets what it can do without its neighbours, which is less at each stage.
    With low == high it gets what the slabs on both sides of that seam had to leave.
    Within a layer, a stage lags the blocks [start, stop) by as many blocks as it lags in layers.
    """
    cdef bint is_seam = low == high, in_seam
    cdef Py_ssize_t front, lag, layer, left, right, at
    cdef int index
    for front in range(low, low + reach(plan, first, last) if is_seam else high):
        for index in range(first, last + 1):
            lag = plan.stages[index].ahead - plan.stages[first].ahead
            layer = front - lag
            in_seam = layer < low + plan.stages[index].behind - plan.stages[first].behind
            left, right = max(start - lag, 0), min(stop - lag, plan.layer_blocks)
            if in_seam == is_seam and 1 <= layer <= plan.n_layers and left < right:
                coming = in_next_layer(plan, index, front, left + lag)
                at = layer * plan.layer_blocks
                plan.stages[index].kernel(plan.grid, at + left, at + right, coming)


cdef inline const float *in_next_layer(
    const Plan *plan, int stage, Py_ssize_t front, Py_ssize_t block
) noexcept nogil:
    """What a stage is to fetch of the blocks that the wave reaches next, from this one on."""
    cdef const float *array = plan.stages[stage].fetches
    if array == NULL or not 0 <= front < plan.n_layers:
        return NULL
    block = min(block, plan.layer_blocks - 1)
    return array + ((front + 1) * plan.layer_blocks + block) * plan.grid.block_size
