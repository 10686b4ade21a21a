/* What a network sees along the rays from a curve's centre through each of its points.
 *
 * A view is a square picture of a box, and its own coordinates run from -1 to 1. Saved networks
 * depend on the order and meaning of the features.
 */
#ifndef CF_RAYS_H
#define CF_RAYS_H

#include "isa.h"

enum { CF_VIEW_SIZE = 80, CF_N_RAYS = 48, CF_N_RADII = 32, CF_N_RAY_FEATURES = 33 };

/* Where each ray is read, in multiples of the distance from the centre to the curve. */
#define CF_FIRST_RADIUS 0.15f
#define CF_RADIUS_STEP (1.75f / (CF_N_RADII - 1))

typedef struct {
    float rows[CF_N_RAYS], cols[CF_N_RAYS];
} cf_ring;

typedef struct {
    float at[CF_N_RADII][CF_N_RAYS];
} cf_fan;

typedef struct {
    /* Samples a plane, whose sides have 1 to 2^24 pixels, at frame * (1, y, x) for a view's y and
     * x. The frame is 2 x 3. The plane's outermost pixels repeat outwards. */
    void (*view)(const float *plane, ptrdiff_t height, ptrdiff_t width, const float *frame,
                 float *view);
    /* One plane of a view along the rays, with 0 outside the box. */
    void (*read_within)(const float *view, const cf_ring *curve, cf_fan *values);
    /* Writes the features, none of which changes with the image's gain or offset. `log_sides` are
     * those of the box, in the units of the spacing. */
    void (*describe)(const float *view, ptrdiff_t n_channels, const cf_ring *curve,
                     const float *log_sides, cf_fan *features);
    /* From the log odds of being inside: where each ray leaves the object, which is the centroid
     * of the probability's gradient, and the spread of that. The object cannot leave its box. */
    void (*cross)(const cf_fan *log_odds, const cf_ring *curve, float *radii, float *doubts);
} cf_rays;

CF_DECLARE_KERNELS(cf_rays)

#endif
