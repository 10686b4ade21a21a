#include "flow.h"

static void relief_row(const float *restrict density, const float *restrict above,
                       const float *restrict below, float share, float *restrict out,
                       ptrdiff_t width)
{
    for (ptrdiff_t node = 0; node * CF_COARSE < width; node++) {
        const float left = above[node] + share * (below[node] - above[node]);
        const float right = above[node + 1] + share * (below[node + 1] - above[node + 1]);
        for (int k = 0; k < CF_COARSE; k++)
            out[node * CF_COARSE + k] = left + (float)k / CF_COARSE * (right - left);
    }
    for (ptrdiff_t i = 0; i < width; i++)
        out[i] += 1 / (1 + density[i]);
}

/* Level ground drains towards earlier pixels only, which cannot make a cycle. */
CF_INLINE void consider(float slope, int32_t step, float *steepest, int32_t *best)
{
    const int better = step < CF_PEAK ? slope >= *steepest : slope > *steepest;
    *best = better ? step : *best;
    *steepest = cf_max(slope, *steepest);
}

static void step_row(const float *restrict above, const float *restrict here,
                     const float *restrict below, int32_t *restrict steps, ptrdiff_t width)
{
    const float diagonal = 0.70710678f;
    for (ptrdiff_t i = 0; i < width; i++) {
        float steepest = 0;
        int32_t best = CF_PEAK;
        consider((above[i - 1] - here[i]) * diagonal, 0, &steepest, &best);
        consider((above[i + 1] - here[i]) * diagonal, 2, &steepest, &best);
        consider(above[i] - here[i], 1, &steepest, &best);
        consider(here[i - 1] - here[i], 3, &steepest, &best);
        consider(here[i + 1] - here[i], 5, &steepest, &best);
        consider(below[i] - here[i], 7, &steepest, &best);
        consider((below[i - 1] - here[i]) * diagonal, 6, &steepest, &best);
        consider((below[i + 1] - here[i]) * diagonal, 8, &steepest, &best);
        steps[i] = best;
    }
}

/* Most groups lie within one basin, and need one look. */
static void look_up(int32_t *restrict keys, ptrdiff_t length, const int32_t *restrict table)
{
    enum { GROUP = 16 };
    ptrdiff_t i = 0;
    for (; i + GROUP <= length; i += GROUP) {
        const int32_t first = keys[i], value = table[first];
        int32_t differs = 0;
        CF_KEEP_LOOP
        for (int k = 0; k < GROUP; k++)
            differs |= keys[i + k] ^ first;
        if (differs)
            for (int k = 0; k < GROUP; k++)
                keys[i + k] = table[keys[i + k]];
        else
            for (int k = 0; k < GROUP; k++)
                keys[i + k] = value;
    }
    for (; i < length; i++)
        keys[i] = table[keys[i]];
}

CF_DEFINE_KERNELS(cf_flow) = {relief_row, step_row, look_up};
