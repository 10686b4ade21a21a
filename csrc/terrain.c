#include "terrain.h"

#include <float.h>
#include <math.h>

enum { GROUP = 16 }; /* pixels that are worked on together */

static const float LEAST_RATIO = 0.05f;
static const float ROUNDING = 1e-4f; /* a smaller relative contrast is not amplified */

/* The offsets to a pixel's neighbours along each axis, which are 0 across the frame. */
typedef struct {
    ptrdiff_t back[3], ahead[3];
} around;

static around around_pixel(const cf_land *land, ptrdiff_t pixel)
{
    around to;
    ptrdiff_t stride = 1;
    for (int axis = 2; axis >= 0; axis--) {
        const ptrdiff_t at = pixel / stride % land->shape[axis];
        to.back[axis] = at > 0 ? -stride : 0;
        to.ahead[axis] = at + 1 < land->shape[axis] ? stride : 0;
        stride *= land->shape[axis];
    }
    return to;
}

/* The gradient's length, and the Hessian's trace and anisotropy, all times `gain`. */
CF_INLINE void curve(const float *p, float gain, const around *to, const float *units, int ndim,
                     float *restrict out)
{
    const ptrdiff_t *back = to->back, *ahead = to->ahead;
    float slope = 0, trace = 0, norm = 0;
    CF_UNROLL
    for (int i = 3 - ndim; i < 3; i++) {
        float d = (p[ahead[i]] - p[back[i]]) * gain * units[i];
        slope += d * d;
        d = ((p[ahead[i]] - p[0]) + (p[back[i]] - p[0])) * gain * (units[i] * units[i]);
        trace += d;
        norm += d * d;
        CF_UNROLL
        for (int j = 3 - ndim; j < i; j++) {
            d = (p[ahead[i] + ahead[j]] - p[ahead[i] + back[j]]) -
                (p[back[i] + ahead[j]] - p[back[i] + back[j]]);
            d = d * gain * (units[i] * units[j]);
            norm += d * d / 8;
        }
    }
    out[0] = sqrtf(slope) / 2;
    out[GROUP] = trace;
    out[2 * GROUP] = sqrtf(cf_max(0, norm - trace * trace / ndim));
}

/* Writes each feature of `count` pixels from `first` on, GROUP apart from the next feature. */
CF_INLINE void describe_as(const cf_land *land, ptrdiff_t first, int count, const around to,
                           int ndim, float *restrict features)
{
    /* The image's blurs are scaled to the range nearby, and the others are left as they are. */
    float gains[2][GROUP], zeros[2][GROUP];
    const float *depth = land->depth + first, *low = land->low + first, *high = land->high + first;
    CF_VECTORISE
    for (int i = 0; i < count; i++) {
        const float contrast = high[i] - low[i] + ROUNDING * fabsf(high[i]);
        gains[0][i] = 1, gains[1][i] = contrast > FLT_MIN ? 1 / contrast : 0;
        zeros[0][i] = 0, zeros[1][i] = low[i];
        features[i] = depth[i];
        features[GROUP + i] = sqrtf(depth[i]);
    }
    for (int k = 0; k < CF_BLURS; k++) {
        const int of_image = k == 2 || k == 3;
        const float *blur = land->blurs[k] + first, *gain = gains[of_image];
        float *out = features + (2 + 4 * k) * GROUP;
        CF_VECTORISE
        for (int i = 0; i < count; i++) {
            out[i] = (blur[i] - zeros[of_image][i]) * gain[i];
            curve(blur + i, gain[i], &to, land->units[k], ndim, out + GROUP + i);
        }
    }
}

/* A constant number of axes lets their loops unroll. */
CF_INLINE void describe_group(const cf_land *land, ptrdiff_t first, int count, const around to,
                              float *restrict features)
{
    if (land->ndim == 2)
        describe_as(land, first, count, to, 2, features);
    else
        describe_as(land, first, count, to, 3, features);
}

static void describe(const cf_land *land, ptrdiff_t pixel, float *features)
{
    float spread[CF_FEATURES * GROUP];
    describe_group(land, pixel, 1, around_pixel(land, pixel), spread);
    for (int k = 0; k < CF_FEATURES; k++)
        features[k] = spread[k * GROUP];
}

CF_INLINE void predict_group(const cf_land *land, ptrdiff_t first, int count, const around to,
                             const float *weights, float *restrict out)
{
    const float *depth = land->depth + first;
    int any_inside = 0;
    CF_VECTORISE
    for (int i = 0; i < count; i++) {
        any_inside |= depth[i] > 0;
        out[i] = 0;
    }
    if (!any_inside)
        return;
    float features[CF_FEATURES * GROUP];
    describe_group(land, first, count, to, features);
    CF_VECTORISE
    for (int i = 0; i < count; i++) {
        float ratio = weights[0];
        CF_UNROLL
        for (int k = 0; k < CF_FEATURES; k++)
            ratio += weights[1 + k] * features[k * GROUP + i];
        out[i] = depth[i] * cf_min(cf_max(ratio, LEAST_RATIO), 1);
    }
}

static void predict_row(const cf_land *land, ptrdiff_t row, const float *weights, float *out)
{
    const ptrdiff_t width = land->shape[2], first = row * width, last_group = width - 1 - GROUP;
    /* The ends of a row have other neighbours, so they go alone, as does all of a short row. */
    for (ptrdiff_t x = 0; x < width; x += last_group < 1 ? 1 : width - 1)
        predict_group(land, first + x, 1, around_pixel(land, first + x), weights, out + x);
    const around inner = around_pixel(land, first + width / 2);
    for (ptrdiff_t next = 1; last_group >= 1 && next < width - 1; next += GROUP) {
        const ptrdiff_t x = next < last_group ? next : last_group;
        predict_group(land, first + x, GROUP, inner, weights, out + x);
    }
}

CF_DEFINE_KERNELS(cf_terrain) = {describe, predict_row};
