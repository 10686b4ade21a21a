/* The relief on which the snake's basins lie, and the way up it, a row at a time. */
#ifndef CF_FLOW_H
#define CF_FLOW_H

#include "isa.h"

enum {
    CF_COARSE = 4, /* pixels between the nodes of the distance map */
    CF_PEAK = 4    /* a step is 3 * (down + 1) + (right + 1), so this one goes nowhere */
};

typedef struct {
    /* Falling density, plus distance between two rows of nodes; `share` is that of `below`.
     * Writes `width` rounded up to whole cells, and reads one node more than those. */
    void (*relief_row)(const float *density, const float *above, const float *below, float share,
                       float *out, ptrdiff_t width);
    /* The steepest step up from each pixel. Rows can be read from -1 to `width`. */
    void (*step_row)(const float *above, const float *here, const float *below, int32_t *steps,
                     ptrdiff_t width);
    /* Replaces each key, which may be negative, by table[key]. */
    void (*look_up)(int32_t *keys, ptrdiff_t length, const int32_t *table);
} cf_flow;

CF_DECLARE_KERNELS(cf_flow)

#endif
