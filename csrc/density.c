#include "density.h"

#include <math.h>

enum { LANES = 8, BATCH = 128, MAX_SPLAT_RADIUS = 15 };

/* exp(x) for x <= 0, to a relative 1e-11. Unlike libm's, it vectorises. */
CF_INLINE double exp_negative(double x)
{
    const double rounder = 6755399441055744.0; /* 1.5 * 2^52: adding it leaves a whole number */
    x = x > -700 ? x : -700;
    const double shifted = x * 1.4426950408889634 + rounder;
    const double r = x - (shifted - rounder) * 0.6931471805599453, r2 = r * r, r4 = r2 * r2;
    const double series = (1 + r) + r2 * (1. / 2 + r * (1. / 6))
        + r4 * ((1. / 24 + r * (1. / 120)) + r2 * (1. / 720 + r * (1. / 5040))
                + r4 * (1. / 40320 + r * (1. / 362880)));
    uint64_t bits;
    double power;
    memcpy(&bits, &shifted, sizeof bits);
    bits = (bits + 1023) << 52;
    memcpy(&power, &bits, sizeof power);
    return series * power;
}

/* Terms are gathered from short runs of samples, so that their exponentials fill whole vectors.
 * The totals are divided by exp(top), and so cannot underflow far from the samples. */
typedef struct {
    double exponents[BATCH + LANES], precisions[BATCH + LANES];
    double down[BATCH + LANES], right[BATCH + LANES];
    ptrdiff_t n;
    double top, density, pull, pull_down, pull_right;
} terms;

CF_INLINE double add_lanes(const double *lanes)
{
    return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6]))
        + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
}

/* Of n values, a multiple of LANES, and `least`. A single running maximum would not vectorise. */
CF_INLINE double largest(const double *values, ptrdiff_t n, double least)
{
    double lanes[LANES];
    memcpy(lanes, values, sizeof lanes);
    for (ptrdiff_t i = LANES; i < n; i += LANES)
        CF_KEEP_LOOP
        for (int k = 0; k < LANES; k++)
            lanes[k] = values[i + k] > lanes[k] ? values[i + k] : lanes[k];
    for (int k = 0; k < LANES; k++)
        least = lanes[k] > least ? lanes[k] : least;
    return least;
}

static void add_up(terms *restrict t)
{
    const ptrdiff_t n = t->n;
    for (int k = 0; k < LANES; k++) {
        t->exponents[n + k] = -HUGE_VAL;
        t->precisions[n + k] = t->down[n + k] = t->right[n + k] = 0;
    }
    const ptrdiff_t padded = (n + LANES - 1) / LANES * LANES;
    const double top = largest(t->exponents, padded, t->top);
    double density[LANES] = {0}, pull[LANES] = {0}, down[LANES] = {0}, right[LANES] = {0};
    for (ptrdiff_t i = 0; i < padded; i += LANES)
        CF_KEEP_LOOP
        for (int k = 0; k < LANES; k++) {
            const double term = exp_negative(t->exponents[i + k] - top);
            const double weighted = term * t->precisions[i + k];
            density[k] += term;
            pull[k] += weighted;
            down[k] += weighted * t->down[i + k];
            right[k] += weighted * t->right[i + k];
        }
    const double rescale = t->density > 0 ? exp_negative(t->top - top) : 0;
    t->density = t->density * rescale + add_lanes(density);
    t->pull = t->pull * rescale + add_lanes(pull);
    t->pull_down = t->pull_down * rescale + add_lanes(down);
    t->pull_right = t->pull_right * rescale + add_lanes(right);
    t->top = top;
    t->n = 0;
}

CF_INLINE void gather(terms *restrict t, const cf_samples *s, ptrdiff_t first, ptrdiff_t stop,
                      double row, double col)
{
    while (first < stop) {
        const ptrdiff_t at = t->n, n = stop - first < BATCH - at ? stop - first : BATCH - at;
        for (ptrdiff_t i = 0; i < n; i++) {
            const double down = s->rows[first + i] - row, right = s->cols[first + i] - col;
            const double precision = s->precisions[first + i];
            t->exponents[at + i] =
                s->log_heights[first + i] - 0.5 * precision * (down * down + right * right);
            t->precisions[at + i] = precision;
            t->down[at + i] = down;
            t->right[at + i] = right;
        }
        first += n;
        t->n += n;
        if (t->n == BATCH)
            add_up(t);
    }
}

/* The window widens until no sample outside it can reach the cut-off. */
static cf_sum sum_at(const cf_samples *s, double row, double col)
{
    terms t;
    const double cutoff2 = s->cutoff * s->cutoff;
    double reach = s->max_sigma * sqrt(cutoff2 + 4);
    for (;;) {
        const ptrdiff_t top = cf_cell_of(row - reach, s->cell_rows);
        const ptrdiff_t bottom = cf_cell_of(row + reach, s->cell_rows) + 1;
        const ptrdiff_t left = cf_cell_of(col - reach, s->cell_cols);
        const ptrdiff_t right = cf_cell_of(col + reach, s->cell_cols) + 1;
        t.n = 0;
        t.top = -HUGE_VAL;
        t.density = t.pull = t.pull_down = t.pull_right = 0;
        for (ptrdiff_t band = top; band < bottom; band++) {
            const ptrdiff_t *starts = s->starts + band * s->cell_cols;
            gather(&t, s, starts[left], starts[right], row, col);
        }
        if (t.n)
            add_up(&t);
        const double needed = t.density > 0
            ? s->max_sigma * sqrt(cutoff2 + 2 * (s->max_log_height - t.top))
            : 2 * reach;
        if (!(needed > reach) || (bottom - top == s->cell_rows && right - left == s->cell_cols))
            break;
        reach = needed;
    }
    return (cf_sum){t.top + log(t.density), t.pull_down / t.pull, t.pull_right / t.pull};
}

/* Writes a kernel's profile along one axis, within [low, high), and returns its length. */
CF_INLINE ptrdiff_t profile(double centre, double precision, ptrdiff_t low, ptrdiff_t high,
                            ptrdiff_t *first, float *restrict values)
{
    double radius = 3.5 / sqrt(precision);
    radius = radius < MAX_SPLAT_RADIUS ? radius : MAX_SPLAT_RADIUS;
    const double from = ceil(centre - radius), to = floor(centre + radius) + 1;
    *first = from > (double)low ? (ptrdiff_t)from : low;
    const int n = (int)((to < (double)high ? (ptrdiff_t)to : high) - *first);
    const double start = (double)*first - centre;
    for (int i = 0; i < n; i++)
        values[i] = (float)exp_negative(-0.5 * precision * (start + i) * (start + i));
    return n;
}

static void splat(const cf_samples *s, float *grid, ptrdiff_t width, ptrdiff_t first,
                  ptrdiff_t stop)
{
    const ptrdiff_t top = cf_cell_of((double)(first - MAX_SPLAT_RADIUS), s->cell_rows);
    const ptrdiff_t bottom = cf_cell_of((double)(stop + MAX_SPLAT_RADIUS), s->cell_rows) + 1;
    float down[2 * MAX_SPLAT_RADIUS + 2], across[2 * MAX_SPLAT_RADIUS + 2];
    for (ptrdiff_t i = s->starts[top * s->cell_cols]; i < s->starts[bottom * s->cell_cols]; i++) {
        ptrdiff_t row, col;
        const ptrdiff_t n_rows = profile(s->rows[i], s->precisions[i], first, stop, &row, down);
        if (n_rows <= 0)
            continue;
        const ptrdiff_t n_cols = profile(s->cols[i], s->precisions[i], 0, width, &col, across);
        const float height = (float)exp(s->log_heights[i]);
        for (ptrdiff_t r = 0; r < n_rows; r++)
            for (ptrdiff_t c = 0; c < n_cols; c++)
                grid[(row + r) * width + col + c] += height * down[r] * across[c];
    }
}

CF_DEFINE_KERNELS(cf_density) = {sum_at, splat};
