/* A pixel classifier: two hidden layers of CF_UNITS rectified units, and one output (log odds).
 *
 * Its parameters are rows of CF_UNITS numbers: the fields of cf_fixed_rows, and then one row of
 * first-layer weights for each input.
 */
#ifndef CF_NETWORK_H
#define CF_NETWORK_H

#include "isa.h"

enum {
    CF_UNITS = 16,
    CF_BATCH = 64,         /* samples per gradient */
    CF_INPUT_MULTIPLE = 4, /* in training, the number of inputs is a multiple of this */
    CF_PIXEL_MULTIPLE = 16 /* rows are evaluated in whole groups of this many pixels */
};

typedef struct {
    float output_bias[CF_UNITS]; /* only the first is used */
    float output_weights[CF_UNITS];
    float second_biases[CF_UNITS];
    float first_biases[CF_UNITS];
    float second_weights[CF_UNITS * CF_UNITS];
} cf_fixed_rows;

typedef struct {
    ptrdiff_t first, stop;
} cf_stretch;

typedef struct {
    /* From the first to the last group with a verdict that is not sure; empty if there is none. */
    cf_stretch (*find_doubt)(const float *verdicts, ptrdiff_t length);
    /* The mean output of several networks for `length` pixels; input k is at inputs + k * stride.
     * Most pixels are plain, so a sure first verdict stands, and groups of such pixels are passed
     * over. The first verdicts are an earlier stage's, or if that is NULL the first network's. */
    void (*evaluate)(const float *networks, ptrdiff_t n_networks, ptrdiff_t n_inputs,
                     const float *inputs, ptrdiff_t stride, const float *verdicts, float *outputs,
                     ptrdiff_t length);
    /* Gradient of the mean weighted cross-entropy over CF_BATCH samples, one per row. */
    void (*gradient)(const float *parameters, ptrdiff_t n_inputs, const float *samples,
                     const float *targets, const float *weights, float *gradient);
    /* One step of Adam with decoupled weight decay; `mean` and `square` are its moments. */
    void (*adam_step)(float *parameters, const float *gradient, float *mean, float *square,
                      ptrdiff_t length, float rate, float decay);
    /* out = first + share * (second - first). */
    void (*blend_rows)(const float *first, const float *second, float share, float *out,
                       ptrdiff_t length);
    /* Inserts midpoints: reads n_pairs + 1 values and writes 2 * n_pairs + 1. */
    void (*double_row)(const float *row, float *out, ptrdiff_t n_pairs);
} cf_network;

CF_DECLARE_KERNELS(cf_network)

#endif
