/* Whole-image statistics that take one pass through memory. */
#ifndef CF_EXPOSURE_H
#define CF_EXPOSURE_H

#include "isa.h"

typedef struct {
    float low, high;
} cf_range;

typedef struct {
    /* The least and the greatest of at least one value; NaN unless all are finite. */
    cf_range (*range)(const float *values, ptrdiff_t length);
} cf_exposure;

CF_DECLARE_KERNELS(cf_exposure)

#endif
