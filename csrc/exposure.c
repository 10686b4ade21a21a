#include "exposure.h"

#include <math.h>

/* Flips the negative floats' bits so that all sort as integers, with NaNs beyond the infinities.
 * Compilers vectorise the extremes of integers, but not of floats. It is its own inverse. */
CF_INLINE int32_t ordered(int32_t bits) { return bits < 0 ? bits ^ INT32_MAX : bits; }

CF_INLINE float value_of(int32_t key)
{
    const int32_t bits = ordered(key);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static cf_range range(const float *values, ptrdiff_t length)
{
    int32_t low = INT32_MAX, high = INT32_MIN;
    for (ptrdiff_t i = 0; i < length; i++) {
        int32_t bits;
        memcpy(&bits, values + i, sizeof bits);
        const int32_t key = ordered(bits);
        low = key < low ? key : low;
        high = key > high ? key : high;
    }
    const cf_range found = {value_of(low), value_of(high)};
    return isfinite(found.low) && isfinite(found.high) ? found : (cf_range){NAN, NAN};
}

CF_INLINE int digit(const float *value, int shift)
{
    int32_t bits;
    memcpy(&bits, value, sizeof bits);
    return ((uint32_t)ordered(bits) ^ 0x80000000u) >> shift & 0xFF;
}

/* A byte at a time. The four passes end in `values`. */
static void sort(float *values, float *scratch, ptrdiff_t length)
{
    for (int shift = 0; shift < 32; shift += 8) {
        const float *from = shift % 16 ? scratch : values;
        float *to = shift % 16 ? values : scratch;
        ptrdiff_t starts[257] = {0};
        for (ptrdiff_t i = 0; i < length; i++)
            starts[digit(from + i, shift) + 1]++;
        for (int k = 1; k < 256; k++)
            starts[k] += starts[k - 1];
        for (ptrdiff_t i = 0; i < length; i++)
            to[starts[digit(from + i, shift)]++] = from[i];
    }
}

CF_DEFINE_KERNELS(cf_exposure) = {range, sort};
