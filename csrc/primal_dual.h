/* Kernels of the Chambolle-Pock iteration for  min <u, r> + sum w |grad u|  over 0 <= u <= 1.
 *
 * They work on a flat, padded copy of the image. Padding and masked pixels hold u = NaN, and a
 * difference with NaN counts as zero, so that frames, rims, 2-D and 3-D all take one path.
 *
 * The copy is cut into *runs* of CF_RUN pixels, which are iterated or skipped as a whole, and into
 * *layers* of rows (2-D) or whole planes (3-D), so that a pixel's neighbours are at most one layer
 * away. The first and the last layer are padding, as is the first row of each plane of a volume.
 * Planes lie across the longer of y and z, so that a thin stack too has many small ones.
 * Runs are listed and summed by *blocks*, each a layer or, of a large plane, some rows.
 *
 * Rows are either padded to whole runs, or *packed* end to end and so straddle runs and blocks.
 * A *thin* volume has few rows in a plane and no row of padding, and each row is a block.
 */
#ifndef CF_PRIMAL_DUAL_H
#define CF_PRIMAL_DUAL_H

#include "isa.h"

#define CF_RUN 16

/* The caller's arrays: C-contiguous, unpadded, and NULL where absent. */
typedef struct {
    const float *cost, *weights, *start;
    const uint8_t *valid;
    const int32_t *seeds;
    float *field;
    uint8_t *mask;
} cf_arrays;

typedef struct {
    double gap, perimeter, data, area;
    ptrdiff_t n_listed;
} cf_block;

typedef struct {
    /* Axis 0 is x, the fastest. An image has size[2] = 1 and slope[2] = 1. */
    int ndim, row_axis /* along which the rows of a plane follow each other */, is_thin;
    ptrdiff_t size[3], stride[3], row_stride, plane_stride;
    ptrdiff_t row_size, layer_size, block_size, n_pixels; /* each rounded up to whole runs */
    ptrdiff_t origin; /* where the image's first pixel is */
    float slope[3]; /* the finest spacing over the axis's own */

    cf_arrays arrays;
    const float *start_dual;        /* p from an earlier solve, or NULL */
    float offset;                   /* added to every cost */
    float cost_scale, weight_scale; /* these make the mean weight 1 */
    float settled_gap;              /* the gap at which a run may rest, per unit of its perimeter */
    float sigma;                    /* the dual step; the primal one varies inversely */
    int may_rest;                   /* if 0, `activate` only ever adds runs */

    /* Per pixel. `state` is u and then each axis's dual variable p, `n_pixels` apart. */
    float *state, *extrapolated, *cost, *weight;

    /* Per run. Each block's share of `listed` starts with the runs that it is now visiting. */
    uint8_t *inside, *ends_row, *unsettled, *active, *changed;
    float *gap, *perimeter;
    uint32_t *listed;

    /* For two runs: NaN at CF_RUN and every `row_stride` after it. `ends_row` points into this. */
    float *row_ends;

    cf_block *blocks;
} cf_grid;

typedef struct {
    const float *start;
    ptrdiff_t count;
} cf_floats;

/* Does the pixels from `first` up to `stop`, multiples of `row_size` in one layer. With time to
 * spare, it asks the cache for the floats that are `coming`.
 *
 * Only `descend` and `ascend` can do part of a block. The kernels that open a pass therefore do the
 * blocks that start among these pixels, and those that close it do the blocks that end there. */
typedef void (*cf_kernel)(const cf_grid *grid, ptrdiff_t first, ptrdiff_t stop, cf_floats coming);

typedef struct {
    cf_kernel load;     /* fill the grid from the caller's arrays, with every run active */
    cf_kernel activate; /* choose the runs to iterate: the unsettled ones and those along them */
    cf_kernel descend;  /* step u; reads the pixels behind */
    cf_kernel ascend;   /* step p; reads the pixels ahead */
    cf_kernel measure;  /* update the gap and perimeter where they can have changed; reads both */
    cf_kernel store;    /* write out the mask; given a field, also write u there, sum its data term
                           and area, and replace it by the costs */
} cf_primal_dual;

CF_DECLARE_KERNELS(cf_primal_dual)

#endif
