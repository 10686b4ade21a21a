from contourfit._core.grid cimport cf_grid, cf_kernel

cdef enum:
    MOST_STAGES = 34

# One kernel, applied to every layer. `behind` and `ahead` add up, over this stage and all before
# it, how many layers each reads on either side.
ctypedef struct Stage:
    cf_kernel kernel
    Py_ssize_t behind, ahead
    const float *fetches  # an array, which it brings into the cache before the wave; may be NULL

ctypedef struct Plan:
    const cf_grid *grid
    Py_ssize_t n_layers  # they are numbered from 1
    bint (*interrupted)(void *context) noexcept nogil  # may be NULL
    void *context
    Stage stages[MOST_STAGES]
    int n_stages

cdef void add_stage(
    Plan *plan, cf_kernel kernel, int behind, int ahead, const float *fetches=*
) noexcept nogil
cdef void run_stages(Plan *plan, int n_threads) noexcept nogil
