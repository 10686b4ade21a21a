/* The features of the relief, which do not depend on orientation, and their linear model. */
#ifndef CF_TERRAIN_H
#define CF_TERRAIN_H

#include "isa.h"

enum {
    CF_BLURS = 5, /* two of the mask, two of the image, and one of the costs */
    CF_FEATURES = 2 + 4 * CF_BLURS,
};

/* C-contiguous planes of one shape. A 2-D image is one slice. */
typedef struct {
    int ndim;
    ptrdiff_t shape[3];
    const float *depth;      /* in radii */
    const float *low, *high; /* bound the image nearby */
    const float *blurs[CF_BLURS];
    float units[CF_BLURS][3]; /* each blur's scale in pixels, along each axis */
} cf_land;

typedef struct {
    /* Writes the features of the pixel with this flat index. */
    void (*describe)(const cf_land *land, ptrdiff_t pixel, float *features);
    /* Writes a row of depths times their ratios: an intercept plus the weighted features. */
    void (*predict_row)(const cf_land *land, ptrdiff_t row, const float *weights, float *out);
} cf_terrain;

CF_DECLARE_KERNELS(cf_terrain)

#endif
