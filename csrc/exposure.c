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

CF_DEFINE_KERNELS(cf_exposure) = {range};
