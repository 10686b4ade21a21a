#include "primal_dual.h"

#include <math.h>

/* The iteration converges for THETA > 1/2 and tau * sigma * |grad|^2 < 4 / (1 + 2 THETA), which
 * allows nearly twice the step product of the usual THETA = 1. */
#define THETA 0.55f
#define STEP_PRODUCT 1.9f

/* No boundary outweighs this cost, and no sum of such costs overflows. */
#define DECISIVE_COST 1e20f

/* Along a straight edge one component of p halves in every step. This keeps it, and its square,
 * from becoming subnormal, which is slow on many CPUs. */
#define DUAL_FLOOR 1e-15f

/* Given literal bounds, GCC clips with compares and blends instead of min and max. */
static const volatile float OPAQUE_ZERO = 0, OPAQUE_ONE = 1;

#define EACH_LANE(lane) CF_VECTORISE for (int lane = 0; lane < CF_RUN; lane++)

/* One kernel, compiled for each form of the problem ------------------------------------------- */

enum metric { PLAIN /* the slopes and sigma are 1 */, SPACED, WEIGHTED };

typedef struct {
    int ndim;
    enum metric metric;
} form;

static enum metric metric_of(const cf_grid *g)
{
    if (g->weight)
        return WEIGHTED;
    return g->sigma == 1 && g->slope[0] * g->slope[1] * g->slope[2] == 1 ? PLAIN : SPACED;
}

#define FOR_METRIC(body, g, ndim, ...)                                     \
    (metric_of(g) == PLAIN    ? body(*g, __VA_ARGS__, (form){ndim, PLAIN})  \
     : metric_of(g) == SPACED ? body(*g, __VA_ARGS__, (form){ndim, SPACED}) \
                              : body(*g, __VA_ARGS__, (form){ndim, WEIGHTED}))

/* Calls `body` with a constant form, and a copy of the grid that its stores cannot alias. */
#define SPECIALISE(body, g, ...) \
    (g->ndim == 2 ? FOR_METRIC(body, g, 2, __VA_ARGS__) : FOR_METRIC(body, g, 3, __VA_ARGS__))

CF_INLINE float slope(const cf_grid *g, int axis, form f)
{
    return f.metric == PLAIN ? 1.0f : g->slope[axis];
}

CF_INLINE float weight(const cf_grid *g, ptrdiff_t i, form f)
{
    return f.metric == WEIGHTED ? g->weight[i] : 1.0f;
}

CF_INLINE float *dual(const cf_grid *g, int axis) { return g->state + (1 + axis) * g->n_pixels; }

CF_INLINE float zero_if_nan(float value) { return value == value ? value : 0.0f; }

/* A row that fills its last run has no padding to end it, so adding this does. */
CF_INLINE const float *row_end(const cf_grid *g, ptrdiff_t run)
{
    static const float LANES[2][CF_RUN] = {{0}, {[CF_RUN - 1] = NAN}};
    return LANES[g->ends_row[run]];
}

/* The forward difference of u at pixel i, or NaN where there is no neighbour. */
CF_INLINE float rise(const cf_grid *g, const float *u, ptrdiff_t i, int axis, float end)
{
    return u[i + g->stride[axis]] - (axis == 0 ? u[i] + end : u[i]);
}

/* r - div p: what raising u at pixel i costs, given p. */
CF_INLINE float reduced_cost(const cf_grid *g, ptrdiff_t i, form f)
{
    float cost = g->cost[i];
    for (int k = 0; k < f.ndim; k++)
        cost -= slope(g, k, f) * (dual(g, k)[i] - dual(g, k)[i - g->stride[k]]);
    return cost;
}

/* Lists of runs ------------------------------------------------------------------------------- */

CF_INLINE ptrdiff_t first_run(const cf_grid *g, ptrdiff_t block)
{
    return block * (g->block_size / CF_RUN);
}

CF_INLINE ptrdiff_t listed_run(const cf_grid *g, ptrdiff_t block, ptrdiff_t entry)
{
    return first_run(g, block) + g->listed[first_run(g, block) + entry];
}

static void list_runs(const cf_grid g, ptrdiff_t block, const uint8_t *chosen)
{
    const ptrdiff_t first = first_run(&g, block);
    ptrdiff_t count = 0;
    for (ptrdiff_t run = 0; run < g.block_size / CF_RUN; run++) {
        g.listed[first + count] = (uint32_t)run;
        count += chosen[first + run];
    }
    g.blocks[block].n_listed = count;
}

/* Whether a run is marked, or one that touches it along its whole length. */
CF_INLINE uint8_t any_along(const cf_grid *g, const uint8_t *marked, ptrdiff_t run)
{
    const ptrdiff_t y = g->stride[1] / CF_RUN, z = g->stride[g->ndim - 1] / CF_RUN;
    return marked[run] | marked[run - y] | marked[run + y] | marked[run - z] | marked[run + z];
}

static void activate_block(const cf_grid *grid, ptrdiff_t block)
{
    const cf_grid g = *grid;
    const uint8_t stays = !g.may_rest;
    const ptrdiff_t end = first_run(&g, block + 1);
    CF_VECTORISE
    for (ptrdiff_t run = first_run(&g, block); run < end; run++)
        g.active[run] = g.inside[run] & (any_along(&g, g.unsettled, run) | (stays & g.active[run]));
    list_runs(g, block, g.active);
}

/* The iteration ------------------------------------------------------------------------------- */

CF_INLINE void descend_runs(const cf_grid g, ptrdiff_t block, form f)
{
    const float zero = OPAQUE_ZERO, one = OPAQUE_ONE;
    float squared_norm = 0;
    for (int k = 0; k < f.ndim; k++)
        squared_norm += 4 * slope(&g, k, f) * slope(&g, k, f);
    const float tau = STEP_PRODUCT / (g.sigma * squared_norm);
    for (ptrdiff_t entry = 0, n = g.blocks[block].n_listed; entry < n; entry++) {
        const ptrdiff_t first = listed_run(&g, block, entry) * CF_RUN;
        EACH_LANE(lane) {
            const ptrdiff_t i = first + lane;
            const float old = g.state[i], stepped = old - tau * reduced_cost(&g, i, f);
            const float u = cf_min(one, cf_max(zero, stepped)); /* in this order NaN stays NaN */
            g.state[i] = u;
            g.extrapolated[i] = u + THETA * (u - old);
        }
    }
}

CF_INLINE void ascend_runs(const cf_grid g, ptrdiff_t block, const float *coming, form f)
{
    const float one = OPAQUE_ONE, sigma = f.metric == PLAIN ? 1.0f : g.sigma;
    for (ptrdiff_t entry = 0, n = g.blocks[block].n_listed; entry < n; entry++) {
        if (coming) { /* at twice our pace, since often only half of the runs are active */
            CF_PREFETCH(coming + 2 * entry * CF_RUN);
            CF_PREFETCH(coming + (2 * entry + 1) * CF_RUN);
        }
        const ptrdiff_t run = listed_run(&g, block, entry);
        const float *end = row_end(&g, run);
        EACH_LANE(lane) {
            const ptrdiff_t i = run * CF_RUN + lane;
            float p[3], squared = -0.0f; /* unlike +0, this is dropped from the sum */
            for (int k = 0; k < f.ndim; k++) {
                const float step = rise(&g, g.extrapolated, i, k, end[lane]);
                p[k] = zero_if_nan(dual(&g, k)[i] + DUAL_FLOOR + sigma * slope(&g, k, f) * step);
                squared += p[k] * p[k];
            }
            const float shrink = cf_min(weight(&g, i, f) / sqrtf(squared), one); /* 1 for 0 / 0 */
            for (int k = 0; k < f.ndim; k++)
                dual(&g, k)[i] = shrink * p[k];
        }
    }
}

/* These two are so brief that setting them up for each block would cost a tenth of their time. */
CF_INLINE void descend_blocks(const cf_grid g, ptrdiff_t first, ptrdiff_t stop, form f)
{
    for (ptrdiff_t block = first; block < stop; block++)
        descend_runs(g, block, f);
}

CF_INLINE void ascend_blocks(const cf_grid g, ptrdiff_t first, ptrdiff_t stop, const float *coming,
                             form f)
{
    for (ptrdiff_t block = first; block < stop; block++)
        /* Where few runs are active, most of what is coming will not be needed. */
        if (coming && 4 * CF_RUN * g.blocks[block].n_listed >= g.block_size)
            ascend_runs(g, block, coming + (block - first) * g.block_size, f);
        else
            ascend_runs(g, block, NULL, f);
}

static void descend(const cf_grid *g, ptrdiff_t first, ptrdiff_t stop, const float *coming)
{
    SPECIALISE(descend_blocks, g, first, stop);
}

static void ascend(const cf_grid *g, ptrdiff_t first, ptrdiff_t stop, const float *coming)
{
    SPECIALISE(ascend_blocks, g, first, stop, coming);
}

/* The duality gap ----------------------------------------------------------------------------- */

/* Adds in one fixed order, whatever the width of the CPU's vectors. */
CF_INLINE float sum_lanes(const float *lanes)
{
    float quarter[4];
    for (int l = 0; l < 4; l++)
        quarter[l] = (lanes[l] + lanes[l + 8]) + (lanes[l + 4] + lanes[l + 12]);
    return (quarter[0] + quarter[2]) + (quarter[1] + quarter[3]);
}

/* Each pixel adds two non-negative terms to the gap: what u loses against its best value given p,
 * and what p loses against its best value given u. */
CF_INLINE void measure_run(const cf_grid *g, ptrdiff_t run, float *gap, float *length, form f)
{
    const float zero = OPAQUE_ZERO, *end = row_end(g, run);
    EACH_LANE(lane) {
        const ptrdiff_t i = run * CF_RUN + lane;
        const float u = g->state[i], cost = reduced_cost(g, i, f);
        float squared = -0.0f, paired = -0.0f;
        for (int k = 0; k < f.ndim; k++) {
            const float grad = zero_if_nan(slope(g, k, f) * rise(g, g->state, i, k, end[lane]));
            squared += grad * grad;
            paired += grad * dual(g, k)[i];
        }
        length[lane] = weight(g, i, f) * sqrtf(squared);
        const float lost = u * cost - cf_min(cost, zero) - paired + length[lane];
        gap[lane] = cf_max(lost, zero); /* 0 for NaN */
        g->extrapolated[i] = u;         /* what its neighbours must see if this run now rests */
    }
}

CF_INLINE void measure_runs(const cf_grid g, ptrdiff_t block, form f)
{
    enum { GROUP = 16 }; /* putting off the sums lets the CPU overlap the runs of a group */
    float gap[GROUP][CF_RUN], length[GROUP][CF_RUN];
    for (ptrdiff_t done = 0, n = g.blocks[block].n_listed; done < n; done += GROUP) {
        const ptrdiff_t count = n - done < GROUP ? n - done : GROUP;
        for (ptrdiff_t j = 0; j < count; j++)
            measure_run(&g, listed_run(&g, block, done + j), gap[j], length[j], f);
        for (ptrdiff_t j = 0; j < count; j++) {
            const ptrdiff_t run = listed_run(&g, block, done + j);
            g.gap[run] = sum_lanes(gap[j]);
            g.perimeter[run] = sum_lanes(length[j]);
        }
    }
}

static void measure_block(const cf_grid *grid, ptrdiff_t block)
{
    const cf_grid g = *grid;
    const ptrdiff_t first = first_run(&g, block), end = first_run(&g, block + 1);
    CF_VECTORISE
    for (ptrdiff_t run = first; run < end; run++)
        g.changed[run] =
            g.inside[run] & (any_along(&g, g.active, run) | g.active[run - 1] | g.active[run + 1]);
    list_runs(g, block, g.changed);
    if (g.blocks[block].n_listed == 0)
        return;
    SPECIALISE(measure_runs, grid, block);
    double gap = 0, perimeter = 0;
    for (ptrdiff_t run = first; run < end; run++) {
        g.unsettled[run] = g.gap[run] > g.settled_gap * g.perimeter[run];
        gap += g.gap[run];
        perimeter += g.perimeter[run];
    }
    g.blocks[block].gap = gap;
    g.blocks[block].perimeter = perimeter;
}

/* To and from the caller's arrays ------------------------------------------------------------- */

/* Where the row that starts at pixel `at` starts in the caller's arrays, or -1 if it is padding. */
static ptrdiff_t source_of(const cf_grid *g, ptrdiff_t at)
{
    const ptrdiff_t offset = at - g->origin;
    const int outer = g->stride[2] > g->stride[1] ? 2 : 1;
    const ptrdiff_t plane = offset / g->stride[outer];
    const ptrdiff_t row = offset % g->stride[outer] / g->row_size;
    const ptrdiff_t z = outer == 2 ? plane : row, y = outer == 2 ? row : plane;
    if (offset < 0 || z >= g->size[2] || y >= g->size[1])
        return -1;
    return (z * g->size[1] + y) * g->size[0];
}

static void load_row(const cf_grid g, ptrdiff_t at, ptrdiff_t source)
{
    const ptrdiff_t width = g.size[0];
    const cf_arrays in = g.arrays;
    float *restrict cost = g.cost + at, *restrict u = g.state + at;
    for (ptrdiff_t x = 0; x < width; x++) {
        const float given = in.cost[source + x] + g.offset;
        cost[x] = cf_max(cf_min(g.cost_scale * given, DECISIVE_COST), -DECISIVE_COST);
        u[x] = given < 0 ? 1.0f : 0.0f;
    }
    if (in.start)
        for (ptrdiff_t x = 0; x < width; x++)
            u[x] = cf_min(cf_max(in.start[source + x], 0.0f), 1.0f);
    if (in.seeds)
        for (ptrdiff_t x = 0; x < width; x++) {
            const int32_t seed = in.seeds[source + x];
            cost[x] = seed > 1 ? -DECISIVE_COST : seed == 1 ? DECISIVE_COST : cost[x];
            u[x] = seed > 1 ? 1.0f : seed == 1 ? 0.0f : u[x];
        }
    if (in.weights)
        for (ptrdiff_t x = 0; x < width; x++)
            g.weight[at + x] = g.weight_scale * in.weights[source + x];
    if (in.valid)
        for (ptrdiff_t x = 0; x < width; x++)
            u[x] = in.valid[source + x] ? u[x] : NAN;
    memset(g.inside + at / CF_RUN, 1, (width + CF_RUN - 1) / CF_RUN);
    g.ends_row[(at + width - 1) / CF_RUN] = 1;
}

static void load_block(const cf_grid *g, ptrdiff_t block)
{
    const ptrdiff_t first = block * g->block_size, run = first_run(g, block);
    const size_t n_bytes = g->block_size * sizeof(float), n_runs = g->block_size / CF_RUN;
    memset(g->inside + run, 0, n_runs);
    memset(g->ends_row + run, 0, n_runs);
    for (ptrdiff_t at = first; at < first + g->block_size; at += g->row_size) {
        const ptrdiff_t source = source_of(g, at);
        if (source >= 0)
            load_row(*g, at, source);
        for (ptrdiff_t i = at + (source < 0 ? 0 : g->size[0]); i < at + g->row_size; i++) {
            g->state[i] = NAN;
            g->cost[i] = 0;
            if (g->weight)
                g->weight[i] = 0;
        }
    }
    memcpy(g->extrapolated + first, g->state + first, n_bytes);
    for (int k = 0; k < g->ndim; k++)
        if (g->start_dual)
            memcpy(dual(g, k) + first, g->start_dual + k * g->n_pixels + first, n_bytes);
        else
            memset(dual(g, k) + first, 0, n_bytes);
    memcpy(g->active + run, g->inside + run, n_runs);
    memset(g->unsettled + run, 0, n_runs);
    memset(g->gap + run, 0, n_runs * sizeof(float));
    memset(g->perimeter + run, 0, n_runs * sizeof(float));
    g->blocks[block] = (cf_block){0};
    list_runs(*g, block, g->active);
}

CF_INLINE void add_pixel(const cf_arrays *out, ptrdiff_t i, double *data, double *area)
{
    *data += (double)out->field[i] * out->cost[i];
    *area += out->field[i];
}

static void store_block(const cf_grid *grid, ptrdiff_t block)
{
    const cf_grid g = *grid;
    const ptrdiff_t first = block * g.block_size, width = g.size[0];
    double data[CF_RUN] = {0}, area[CF_RUN] = {0};
    for (ptrdiff_t at = first; at < first + g.block_size; at += g.row_size) {
        const ptrdiff_t source = source_of(&g, at);
        if (source < 0)
            continue;
        CF_VECTORISE
        for (ptrdiff_t x = 0; x < width; x++) {
            g.arrays.field[source + x] = zero_if_nan(g.state[at + x]);
            g.arrays.mask[source + x] = g.state[at + x] > 0.5f;
            g.state[at + x] = g.arrays.cost[source + x] + g.offset;
        }
        ptrdiff_t x = 0;
        for (; x + CF_RUN <= width; x += CF_RUN)
            EACH_LANE(lane) add_pixel(&g.arrays, source + x + lane, data + lane, area + lane);
        for (; x < width; x++)
            add_pixel(&g.arrays, source + x, data + x % CF_RUN, area + x % CF_RUN);
    }
    for (int lane = 0; lane < CF_RUN; lane++) {
        g.blocks[block].data += data[lane];
        g.blocks[block].area += area[lane];
    }
}

#define BLOCK_BY_BLOCK(kernel)                                                                 \
    static void kernel(const cf_grid *g, ptrdiff_t first, ptrdiff_t stop, const float *coming) \
    {                                                                                          \
        for (ptrdiff_t block = first; block < stop; block++)                                   \
            kernel##_block(g, block);                                                          \
    }

BLOCK_BY_BLOCK(load)
BLOCK_BY_BLOCK(activate)
BLOCK_BY_BLOCK(measure)
BLOCK_BY_BLOCK(store)

CF_DEFINE_KERNELS(cf_primal_dual) = {load, activate, descend, ascend, measure, store};
