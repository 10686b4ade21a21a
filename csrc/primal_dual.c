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

CF_INLINE float *dual(const cf_grid *g, int axis) { return g->state + (1 + axis) * g->n_pixels; }

CF_INLINE float zero_if_nan(float value) { return value == value ? value : 0.0f; }

/* Lists of runs ------------------------------------------------------------------------------- */

typedef struct {
    ptrdiff_t first, stop;
} span;

CF_INLINE span blocks_starting_in(const cf_grid *g, ptrdiff_t first, ptrdiff_t stop)
{
    const ptrdiff_t size = g->block_size;
    return (span){(first + size - 1) / size, (stop + size - 1) / size};
}

CF_INLINE span blocks_ending_in(const cf_grid *g, ptrdiff_t first, ptrdiff_t stop)
{
    return (span){first / g->block_size, stop / g->block_size};
}

CF_INLINE ptrdiff_t first_run(const cf_grid *g, ptrdiff_t block)
{
    return block * (g->block_size / CF_RUN);
}

static void list_runs(const cf_grid *g, span blocks, const uint8_t *chosen)
{
    const ptrdiff_t n_runs = first_run(g, 1);
    for (ptrdiff_t block = blocks.first; block < blocks.stop; block++) {
        const ptrdiff_t first = first_run(g, block);
        uint32_t *listed = g->listed + first;
        ptrdiff_t count = 0;
        for (ptrdiff_t run = 0; run < n_runs; run++) {
            listed[count] = (uint32_t)run;
            count += chosen[first + run];
        }
        g->blocks[block].n_listed = count;
    }
}

/* Whether a run is marked, or one beside it across the rows or the planes. */
CF_INLINE uint8_t any_along(const cf_grid *g, const uint8_t *marked, ptrdiff_t run)
{
    const ptrdiff_t near = g->row_stride / CF_RUN, far = g->row_size / CF_RUN;
    const ptrdiff_t plane = g->ndim == 3 ? g->plane_stride / CF_RUN : 0;
    return marked[run] | marked[run - near] | marked[run + near] | marked[run - far] |
           marked[run + far] | marked[run - plane] | marked[run + plane];
}

static void activate(const cf_grid *grid, ptrdiff_t first, ptrdiff_t stop, cf_floats coming)
{
    const cf_grid g = *grid;
    const span blocks = blocks_starting_in(&g, first, stop);
    const uint8_t stays = !g.may_rest;
    const ptrdiff_t end = first_run(&g, blocks.stop);
    CF_VECTORISE
    for (ptrdiff_t run = first_run(&g, blocks.first); run < end; run++)
        g.active[run] = g.inside[run] & (any_along(&g, g.unsettled, run) | (stays & g.active[run]));
    list_runs(grid, blocks, g.active);
}

/* One block, as its loops see it -------------------------------------------------------------- */

/* Neighbours have pointers of their own, so that one index serves all. */
typedef struct {
    float *u, *extrapolated, *p[3];
    const float *cost, *weight, *p_behind[3], *u_ahead[3], *extrapolated_ahead[3];
    const float *row_ends;
    const uint8_t *ends_row;
    const uint32_t *runs, *runs_end;
} view;

/* Knowing how a pointer was made, GCC makes it anew for each run, and runs out of registers. */
CF_INLINE float *opaque(float *pointer)
{
    float *volatile hidden = pointer;
    return hidden;
}

CF_INLINE float *shifted(const cf_grid *g, float *array, int axis, int sign)
{
    return axis == 0 ? array + sign : opaque(array + sign * g->stride[axis]);
}

CF_INLINE view view_of(const cf_grid *g, ptrdiff_t block, form f)
{
    const ptrdiff_t at = block * g->block_size, run = first_run(g, block);
    view v = {opaque(g->state + at), opaque(g->extrapolated + at), .cost = opaque(g->cost + at)};
    const int ends_plane = f.ndim == 3 && g->is_thin && (at + g->row_size) % g->layer_size == 0;
    v.weight = f.metric == WEIGHTED ? opaque(g->weight + at) : NULL;
    for (int k = 0; k < f.ndim; k++) {
        v.p[k] = opaque(dual(g, k) + at);
        v.p_behind[k] = shifted(g, v.p[k], k, -1);
        v.u_ahead[k] = shifted(g, v.u, k, 1);
        v.extrapolated_ahead[k] = shifted(g, v.extrapolated, k, 1);
        if (k > 0 && k == g->row_axis && ends_plane)
            v.u_ahead[k] = v.extrapolated_ahead[k] = g->state; /* the first layer, all NaN */
    }
    v.row_ends = g->row_ends;
    v.ends_row = g->ends_row + run;
    v.runs = g->listed + run;
    v.runs_end = v.runs + g->blocks[block].n_listed;
    return v;
}

/* With only the runs among these pixels. */
CF_INLINE view view_within(const cf_grid *g, ptrdiff_t block, span pixels, form f)
{
    view v = view_of(g, block, f);
    const ptrdiff_t run = first_run(g, block);
    while (v.runs < v.runs_end && (run + v.runs[0]) * CF_RUN < pixels.first)
        v.runs++;
    while (v.runs < v.runs_end && (run + v.runs_end[-1]) * CF_RUN >= pixels.stop)
        v.runs_end--;
    return v;
}

CF_INLINE float weight(const view *v, ptrdiff_t i, form f)
{
    return f.metric == WEIGHTED ? v->weight[i] : 1.0f;
}

/* NaN in each lane where a row ends, and else 0. Adding it ends the rows that have no padding. */
CF_INLINE const float *row_end(const view *v, ptrdiff_t run)
{
    return v->row_ends + v->ends_row[run];
}

/* A forward difference, or NaN where there is no neighbour. */
CF_INLINE float rise(float here, float ahead, int axis, float end)
{
    return ahead - (axis == 0 ? here + end : here);
}

/* r - div p: what raising u at pixel i costs, given p. */
CF_INLINE float reduced_cost(const cf_grid *g, const view *v, ptrdiff_t i, form f)
{
    float cost = v->cost[i];
    for (int k = 0; k < f.ndim; k++)
        cost -= slope(g, k, f) * (v->p[k][i] - v->p_behind[k][i]);
    return cost;
}

/* The iteration ------------------------------------------------------------------------------- */

CF_INLINE void descend_runs(const cf_grid *g, const view v, float tau, form f)
{
    const float zero = OPAQUE_ZERO, one = OPAQUE_ONE;
    for (const uint32_t *run = v.runs; run < v.runs_end; run++)
        EACH_LANE(lane) {
            const ptrdiff_t i = (ptrdiff_t)*run * CF_RUN + lane;
            const float old = v.u[i], stepped = old - tau * reduced_cost(g, &v, i, f);
            const float u = cf_min(one, cf_max(zero, stepped)); /* in this order NaN stays NaN */
            v.u[i] = u;
            v.extrapolated[i] = u + THETA * (u - old);
        }
}

/* With each run, it fetches two cache lines from `coming`, which moves on by `pace`. */
CF_INLINE void ascend_runs(const cf_grid *g, const view v, const float *coming, ptrdiff_t pace,
                           form f)
{
    const float one = OPAQUE_ONE, sigma = f.metric == PLAIN ? 1.0f : g->sigma;
    for (const uint32_t *run = v.runs; run < v.runs_end; run++) {
        if (pace) {
            CF_PREFETCH(coming);
            CF_PREFETCH(coming + CF_RUN);
            coming += pace;
        }
        const float *end = row_end(&v, *run);
        EACH_LANE(lane) {
            const ptrdiff_t i = (ptrdiff_t)*run * CF_RUN + lane;
            float p[3], squared = -0.0f; /* unlike +0, this is dropped from the sum */
            for (int k = 0; k < f.ndim; k++) {
                const float ahead = v.extrapolated_ahead[k][i];
                const float step = rise(v.extrapolated[i], ahead, k, end[lane]);
                p[k] = zero_if_nan(v.p[k][i] + DUAL_FLOOR + sigma * slope(g, k, f) * step);
                squared += p[k] * p[k];
            }
            const float shrink = cf_min(weight(&v, i, f) / sqrtf(squared), one); /* 1 for 0 / 0 */
            for (int k = 0; k < f.ndim; k++)
                v.p[k][i] = shrink * p[k];
        }
    }
}

CF_INLINE void descend_blocks(const cf_grid g, span pixels, form f)
{
    float squared_norm = 0;
    for (int k = 0; k < f.ndim; k++)
        squared_norm += 4 * slope(&g, k, f) * slope(&g, k, f);
    const float tau = STEP_PRODUCT / (g.sigma * squared_norm);
    for (ptrdiff_t block = pixels.first / g.block_size; block * g.block_size < pixels.stop; block++)
        descend_runs(&g, view_within(&g, block, pixels, f), tau, f);
}

CF_INLINE void ascend_blocks(const cf_grid g, span pixels, cf_floats coming, form f)
{
    const ptrdiff_t first = pixels.first / g.block_size;
    ptrdiff_t n_listed = 0, stop = first;
    for (; stop * g.block_size < pixels.stop; stop++)
        n_listed += g.blocks[stop].n_listed;
    /* Where few runs are active, most of what is coming will not be needed. */
    const int fetches = coming.count && 4 * CF_RUN * n_listed >= (stop - first) * g.block_size;
    const ptrdiff_t pace = fetches ? coming.count / n_listed + 1 : 0;
    for (ptrdiff_t block = first; block < stop; block++) {
        const view v = view_within(&g, block, pixels, f);
        if (pace)
            ascend_runs(&g, v, coming.start, pace, f);
        else
            ascend_runs(&g, v, NULL, 0, f);
        coming.start += pace * g.blocks[block].n_listed;
    }
}

static void descend(const cf_grid *g, ptrdiff_t first, ptrdiff_t stop, cf_floats coming)
{
    const span pixels = {first, stop};
    SPECIALISE(descend_blocks, g, pixels);
}

static void ascend(const cf_grid *g, ptrdiff_t first, ptrdiff_t stop, cf_floats coming)
{
    const span pixels = {first, stop};
    SPECIALISE(ascend_blocks, g, pixels, coming);
}

/* The duality gap ----------------------------------------------------------------------------- */

enum { GROUP = 16 }; /* runs whose sums are put off, so that the CPU can overlap them */

/* Adds each run's lanes in one fixed order, whatever the width of the CPU's vectors. */
CF_INLINE void sum_lanes(const float *lanes, ptrdiff_t count, float *sums)
{
    float q[GROUP][4] = {{0}};
    for (ptrdiff_t j = 0; j < count; j++, lanes += CF_RUN) {
        CF_VECTORISE
        for (int l = 0; l < 4; l++)
            q[j][l] = (lanes[l] + lanes[l + 8]) + (lanes[l + 4] + lanes[l + 12]);
    }
    CF_VECTORISE
    for (int j = 0; j < GROUP; j++)
        sums[j] = (q[j][0] + q[j][2]) + (q[j][1] + q[j][3]);
}

/* Each pixel adds two non-negative terms to the gap: what u loses against its best value given p,
 * and what p loses against its best value given u. */
CF_INLINE void measure_run(const cf_grid *g, const view *v, ptrdiff_t run, float zero, float *gap,
                           float *length, form f)
{
    const float *end = row_end(v, run);
    EACH_LANE(lane) {
        const ptrdiff_t i = run * CF_RUN + lane;
        const float u = v->u[i], cost = reduced_cost(g, v, i, f);
        float squared = -0.0f, paired = -0.0f;
        for (int k = 0; k < f.ndim; k++) {
            const float step = rise(u, v->u_ahead[k][i], k, end[lane]);
            const float grad = zero_if_nan(slope(g, k, f) * step);
            squared += grad * grad;
            paired += grad * v->p[k][i];
        }
        length[lane] = weight(v, i, f) * sqrtf(squared);
        const float lost = u * cost - cf_min(cost, zero) - paired + length[lane];
        gap[lane] = cf_max(lost, zero); /* 0 for NaN */
        v->extrapolated[i] = u;         /* what its neighbours must see if this run now rests */
    }
}

CF_INLINE void measure_block(const cf_grid *g, ptrdiff_t block, form f)
{
    const float zero = OPAQUE_ZERO;
    const view v = view_of(g, block, f);
    const ptrdiff_t first = first_run(g, block), end = first_run(g, block + 1);
    float gap[GROUP * CF_RUN], length[GROUP * CF_RUN], gaps[GROUP], lengths[GROUP];
    ptrdiff_t count;
    for (const uint32_t *runs = v.runs; runs < v.runs_end; runs += count) {
        count = v.runs_end - runs < GROUP ? v.runs_end - runs : GROUP;
        for (ptrdiff_t j = 0; j < count; j++)
            measure_run(g, &v, runs[j], zero, gap + j * CF_RUN, length + j * CF_RUN, f);
        sum_lanes(gap, count, gaps);
        sum_lanes(length, count, lengths);
        for (ptrdiff_t j = 0; j < count; j++) {
            g->gap[first + runs[j]] = gaps[j];
            g->perimeter[first + runs[j]] = lengths[j];
        }
    }
    double total_gap = 0, perimeter = 0;
    for (ptrdiff_t run = first; run < end; run++) {
        total_gap += g->gap[run];
        perimeter += g->perimeter[run];
    }
    g->blocks[block].gap = total_gap;
    g->blocks[block].perimeter = perimeter;
}

CF_INLINE void measure_blocks(const cf_grid g, span blocks, form f)
{
    for (ptrdiff_t block = blocks.first; block < blocks.stop; block++)
        if (g.blocks[block].n_listed)
            measure_block(&g, block, f);
}

static void measure(const cf_grid *grid, ptrdiff_t first, ptrdiff_t stop, cf_floats coming)
{
    const cf_grid g = *grid;
    const span blocks = blocks_ending_in(&g, first, stop);
    const span runs = {first_run(&g, blocks.first), first_run(&g, blocks.stop)};
    uint8_t any_changed = 0;
    CF_VECTORISE
    for (ptrdiff_t run = runs.first; run < runs.stop; run++)
        any_changed |= g.changed[run] =
            g.inside[run] & (any_along(&g, g.active, run) | g.active[run - 1] | g.active[run + 1]);
    list_runs(grid, blocks, g.changed);
    if (!any_changed)
        return;
    SPECIALISE(measure_blocks, grid, blocks);
    CF_VECTORISE
    for (ptrdiff_t run = runs.first; run < runs.stop; run++)
        g.unsettled[run] = g.gap[run] > g.settled_gap * g.perimeter[run];
}

/* To and from the caller's arrays ------------------------------------------------------------- */

/* `width` pixels of one row, from `source` on in the caller's arrays, and padding up to `stop`. */
typedef struct {
    ptrdiff_t source, width, stop;
    int ends_row;
} piece;

CF_INLINE ptrdiff_t least(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }

/* The longest piece from pixel `at` up to `end`. */
CF_INLINE piece piece_at(const cf_grid *g, ptrdiff_t at, ptrdiff_t end)
{
    if (at < g->origin)
        return (piece){.stop = least(g->origin, end)};
    const ptrdiff_t offset = at - g->origin, within = offset % g->plane_stride;
    const ptrdiff_t plane = offset / g->plane_stride;
    const ptrdiff_t row = within / g->row_stride, x = within % g->row_stride;
    const ptrdiff_t y = g->row_axis == 1 ? row : plane, z = g->row_axis == 1 ? plane : row;
    if (z >= g->size[2] || y >= g->size[1])
        return (piece){.stop = least(at - within + g->plane_stride, end)};
    const ptrdiff_t rest = g->size[0] - x, source = (z * g->size[1] + y) * g->size[0] + x;
    const ptrdiff_t stop = least(at - x + g->row_stride, end);
    return (piece){source, least(rest, end - at), stop, at + rest <= end};
}

CF_INLINE void load_piece(const cf_grid g, ptrdiff_t at, piece part)
{
    const ptrdiff_t source = part.source, width = part.width, last = at + width - 1;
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
    memset(g.inside + at / CF_RUN, 1, last / CF_RUN - at / CF_RUN + 1);
    if (part.ends_row && !g.ends_row[last / CF_RUN])
        g.ends_row[last / CF_RUN] = (uint8_t)(CF_RUN - last % CF_RUN);
}

/* All blocks at once, since the C library clears long stretches without first reading them. */
static void load(const cf_grid *g, ptrdiff_t from, ptrdiff_t to, cf_floats coming)
{
    const span blocks = blocks_starting_in(g, from, to);
    const ptrdiff_t first = blocks.first * g->block_size, end = blocks.stop * g->block_size;
    const ptrdiff_t run = first_run(g, blocks.first);
    const size_t n_bytes = (end - first) * sizeof(float), n_runs = (end - first) / CF_RUN;
    memset(g->inside + run, 0, n_runs);
    memset(g->ends_row + run, 0, n_runs);
    for (ptrdiff_t at = first; at < end;) {
        const piece part = piece_at(g, at, end);
        if (part.width)
            load_piece(*g, at, part);
        for (at += part.width; at < part.stop; at++) {
            g->state[at] = NAN;
            g->cost[at] = 0;
            if (g->weight)
                g->weight[at] = 0;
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
    memset(g->blocks + blocks.first, 0, (blocks.stop - blocks.first) * sizeof(cf_block));
    list_runs(g, blocks, g->active);
}

CF_INLINE void add_pixel(const cf_arrays *out, ptrdiff_t i, double *data, double *area)
{
    *data += (double)out->field[i] * out->cost[i];
    *area += out->field[i];
}

static void store_block(const cf_grid *grid, ptrdiff_t block)
{
    const cf_grid g = *grid;
    const ptrdiff_t first = block * g.block_size, end = first + g.block_size;
    double data[CF_RUN] = {0}, area[CF_RUN] = {0};
    piece part;
    for (ptrdiff_t at = first; at < end; at = part.stop) {
        part = piece_at(&g, at, end);
        const ptrdiff_t source = part.source, width = part.width;
        CF_VECTORISE
        for (ptrdiff_t x = 0; x < width; x++)
            g.arrays.mask[source + x] = g.state[at + x] > 0.5f;
        if (!g.arrays.field)
            continue;
        CF_VECTORISE
        for (ptrdiff_t x = 0; x < width; x++) {
            g.arrays.field[source + x] = zero_if_nan(g.state[at + x]);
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

static void store(const cf_grid *g, ptrdiff_t first, ptrdiff_t stop, cf_floats coming)
{
    const span blocks = blocks_ending_in(g, first, stop);
    for (ptrdiff_t block = blocks.first; block < blocks.stop; block++)
        store_block(g, block);
}

CF_DEFINE_KERNELS(cf_primal_dual) = {load, activate, descend, ascend, measure, store};
