#include "basins.h"

#define EACH_PIXEL(i) CF_VECTORISE for (int i = 0; i < CF_GROUP; i++)

CF_INLINE void step_group(const float *here, const cf_neighbours *around, int32_t *restrict steps)
{
    int any_inside = 0;
    EACH_PIXEL(i) {
        any_inside |= here[i] > 0;
        steps[i] = 0;
    }
    if (!any_inside)
        return;
    float steepest[CF_GROUP];
    int32_t best[CF_GROUP];
    EACH_PIXEL(i) steepest[i] = 0, best[i] = CF_PEAK;
    for (int32_t k = 0; k < around->count; k++) {
        const float *there = here + around->offsets[k], inverse_length = around->inverse_lengths[k];
        const int32_t is_behind = around->offsets[k] < 0;
        EACH_PIXEL(i) {
            const float slope = (there[i] - here[i]) * inverse_length;
            const int32_t drains = is_behind & (best[i] == CF_PEAK) & (there[i] == here[i]);
            best[i] = (slope > steepest[i]) | drains ? -1 - k : best[i];
            steepest[i] = cf_max(slope, steepest[i]);
        }
    }
    EACH_PIXEL(i) steps[i] = here[i] > 0 ? best[i] : 0;
}

static void step_uphill(const float *height, const cf_neighbours *around, int32_t *steps,
                        ptrdiff_t n_groups)
{
    for (ptrdiff_t at = 0; at < n_groups * CF_GROUP; at += CF_GROUP)
        step_group(height + at, around, steps + at);
}

CF_INLINE uint16_t mark_group(const int32_t *own, const cf_neighbours *around)
{
    static const int32_t BITS[CF_GROUP] = {1 << 0, 1 << 1, 1 << 2,  1 << 3,  1 << 4,  1 << 5,
                                           1 << 6, 1 << 7, 1 << 8,  1 << 9,  1 << 10, 1 << 11,
                                           1 << 12, 1 << 13, 1 << 14, 1 << 15};
    int32_t any_inside = 0, marks = 0, divided[CF_GROUP];
    EACH_PIXEL(i) any_inside |= own[i], divided[i] = 0;
    if (!any_inside)
        return 0;
    for (ptrdiff_t k = 0; k < around->count; k++)
        if (around->offsets[k] > 0) {
            const int32_t *other = own + around->offsets[k];
            EACH_PIXEL(i) divided[i] |= other[i] != own[i] ? other[i] : 0;
        }
    EACH_PIXEL(i) marks |= BITS[i] & -((divided[i] != 0) & (own[i] != 0));
    return (uint16_t)marks;
}

static void mark_divides(const int32_t *basins, const cf_neighbours *around, uint16_t *marks,
                         ptrdiff_t n_groups)
{
    for (ptrdiff_t group = 0; group < n_groups; group++)
        marks[group] = mark_group(basins + group * CF_GROUP, around);
}

CF_DEFINE_KERNELS(cf_basins) = {step_uphill, mark_divides};
