/* Pixel-by-pixel steps of a feature recipe. */
#ifndef CF_RECIPE_H
#define CF_RECIPE_H

#include "isa.h"

typedef enum {
    CF_DISTANCE,    /* |a - b| */
    CF_HYPOTENUSE,  /* sqrt(a^2 + b^2) */
    CF_PRODUCT,     /* a b */
    CF_RATIO,       /* a / b */
    CF_PROBABILITY, /* from the log odds a; kept within 0.01 to 0.99, so it can be divided by */
    CF_COMPLEMENT   /* 1 - a */
} cf_formula;

typedef struct {
    /* `out` may be `a` or `b`. */
    void (*apply)(cf_formula formula, const float *a, const float *b, float *out,
                  ptrdiff_t length);
    /* Mixes channels that lie `stride` apart, as the sum of gains[c] * (channel - offsets[c]).
     * Values beyond 1 are then compressed to about their square root. */
    void (*mix)(const float *channels, ptrdiff_t n_channels, ptrdiff_t stride,
                const float *offsets, const float *gains, float *out, ptrdiff_t length);
} cf_recipe;

CF_DECLARE_KERNELS(cf_recipe)

#endif
