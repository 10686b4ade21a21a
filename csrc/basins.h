/* What a watershed asks of each pixel's neighbours, which lie at `offsets` in a flat image. */
#ifndef CF_BASINS_H
#define CF_BASINS_H

#include "isa.h"

enum { CF_GROUP = 16 }; /* pixels; each kernel does so many at once */
enum { CF_PEAK = -128 }; /* in place of a step, which is stored as -1 - its index */

typedef struct {
    ptrdiff_t count;
    const ptrdiff_t *offsets;
    const float *inverse_lengths;
} cf_neighbours;

typedef struct {
    /* Writes each pixel's steepest step uphill, or 0 where its height is not positive. Plateaus
     * drain backwards, which cannot make a cycle. */
    void (*step_uphill)(const float *height, const cf_neighbours *around, int32_t *steps,
                        ptrdiff_t n_groups);
    /* Sets a group's bit for each pixel of a basin that has another basin ahead of it. */
    void (*mark_divides)(const int32_t *basins, const cf_neighbours *around, uint16_t *marks,
                         ptrdiff_t n_groups);
} cf_basins;

CF_DECLARE_KERNELS(cf_basins)

#endif
