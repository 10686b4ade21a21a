#include "recipe.h"

#include <math.h>

static const float LARGEST_VALUE = 1e6f; /* keeps every later step finite */

CF_INLINE void apply_to_row(cf_formula formula, const float *a, const float *b, float *out,
                            ptrdiff_t length)
{
    CF_VECTORISE
    for (ptrdiff_t i = 0; i < length; i++)
        out[i] = formula == CF_DISTANCE      ? fabsf(a[i] - b[i])
                 : formula == CF_HYPOTENUSE  ? sqrtf(a[i] * a[i] + b[i] * b[i])
                 : formula == CF_PRODUCT     ? a[i] * b[i]
                 : formula == CF_RATIO       ? a[i] / b[i]
                 : formula == CF_PROBABILITY ? 0.01f + 0.98f * cf_logistic(a[i])
                                             : 1 - a[i];
}

static void apply(cf_formula formula, const float *a, const float *b, float *out, ptrdiff_t length)
{
    switch (formula) { /* a constant formula leaves a loop that vectorises */
    case CF_DISTANCE: apply_to_row(CF_DISTANCE, a, b, out, length); break;
    case CF_HYPOTENUSE: apply_to_row(CF_HYPOTENUSE, a, b, out, length); break;
    case CF_PRODUCT: apply_to_row(CF_PRODUCT, a, b, out, length); break;
    case CF_RATIO: apply_to_row(CF_RATIO, a, b, out, length); break;
    case CF_PROBABILITY: apply_to_row(CF_PROBABILITY, a, b, out, length); break;
    case CF_COMPLEMENT: apply_to_row(CF_COMPLEMENT, a, b, out, length); break;
    }
}

static void mix(const float *channels, ptrdiff_t n_channels, ptrdiff_t stride,
                const float *offsets, const float *gains, float *restrict out, ptrdiff_t length)
{
    memset(out, 0, length * sizeof(float));
    for (ptrdiff_t c = 0; c < n_channels; c++)
        for (ptrdiff_t i = 0; i < length; i++)
            out[i] += gains[c] * (channels[c * stride + i] - offsets[c]);
    for (ptrdiff_t i = 0; i < length; i++) {
        const float value = cf_max(cf_min(out[i], LARGEST_VALUE), -LARGEST_VALUE);
        out[i] = value / sqrtf(1 + fabsf(value));
    }
}

CF_DEFINE_KERNELS(cf_recipe) = {apply, mix};
