#include "network.h"

#include <math.h>

/* Compilers do not keep a tile of plain floats in registers, so the vectors are spelled out. */
#if defined(__GNUC__) && defined(__AVX512F__)
typedef float lanes __attribute__((vector_size(64), aligned(4), may_alias));
#elif defined(__GNUC__) && defined(__AVX2__)
typedef float lanes __attribute__((vector_size(32), aligned(4), may_alias));
#elif defined(__GNUC__)
typedef float lanes __attribute__((vector_size(16), aligned(4), may_alias));
#else
typedef float lanes;
#endif

enum {
    LANES = sizeof(lanes) / sizeof(float),
    TILE_ROWS = CF_INPUT_MULTIPLE,
    TILE_VECTORS = LANES < CF_UNITS ? 2 : 1,
};

static const float SURE = 5; /* log odds: wrong once in 150 */

typedef struct {
    const float *values;
    ptrdiff_t row_step, column_step;
} matrix;

CF_INLINE const float *first_weights(const float *parameters)
{
    return parameters + sizeof(cf_fixed_rows) / sizeof(float);
}

/* product = left * right, with CF_UNITS columns. Terms are added in order at any vector width. */
CF_INLINE void multiply(matrix left, const float *right, ptrdiff_t right_step, ptrdiff_t n_rows,
                        ptrdiff_t n_terms, float *restrict product)
{
    for (int column = 0; column < CF_UNITS; column += TILE_VECTORS * LANES)
        for (ptrdiff_t row = 0; row < n_rows; row += TILE_ROWS) {
            lanes tile[TILE_ROWS][TILE_VECTORS];
            for (int i = 0; i < TILE_ROWS; i++)
                for (int j = 0; j < TILE_VECTORS; j++)
                    tile[i][j] = (lanes){0};
            const float *factors = left.values + row * left.row_step, *terms = right + column;
            for (ptrdiff_t term = 0; term < n_terms; term++) {
                for (int i = 0; i < TILE_ROWS; i++)
                    for (int j = 0; j < TILE_VECTORS; j++)
                        tile[i][j] += factors[i * left.row_step] * ((const lanes *)terms)[j];
                factors += left.column_step, terms += right_step;
            }
            for (int i = 0; i < TILE_ROWS; i++)
                for (int j = 0; j < TILE_VECTORS; j++)
                    ((lanes *)(product + (row + i) * CF_UNITS + column))[j] = tile[i][j];
        }
}

/* One layer for a group of pixels, which lie along the rows of `inputs` and `hidden`. */
CF_INLINE void pixel_layer(const float *weights, const float *biases, const float *inputs,
                           ptrdiff_t stride, ptrdiff_t n_inputs, float *restrict hidden)
{
    multiply((matrix){weights, 1, CF_UNITS}, inputs, stride, CF_UNITS, n_inputs, hidden);
    for (int unit = 0; unit < CF_UNITS; unit++)
        CF_KEEP_LOOP
        for (int i = 0; i < CF_PIXEL_MULTIPLE; i++) {
            float *value = &hidden[unit * CF_PIXEL_MULTIPLE + i];
            *value = cf_max(*value + biases[unit], 0);
        }
}

/* Adds one network's outputs for a group of pixels. */
static void add_outputs(const float *parameters, ptrdiff_t n_inputs, const float *inputs,
                        ptrdiff_t stride, float *restrict outputs)
{
    const cf_fixed_rows *fixed = (const cf_fixed_rows *)parameters;
    _Alignas(64) float first[CF_UNITS * CF_PIXEL_MULTIPLE], second[CF_UNITS * CF_PIXEL_MULTIPLE];
    pixel_layer(first_weights(parameters), fixed->first_biases, inputs, stride, n_inputs, first);
    pixel_layer(fixed->second_weights, fixed->second_biases, first, CF_PIXEL_MULTIPLE, CF_UNITS,
                second);
    CF_KEEP_LOOP
    for (int i = 0; i < CF_PIXEL_MULTIPLE; i++) {
        float sum = fixed->output_bias[0];
        for (int unit = 0; unit < CF_UNITS; unit++)
            sum += fixed->output_weights[unit] * second[unit * CF_PIXEL_MULTIPLE + i];
        outputs[i] += sum;
    }
}

CF_INLINE int any_in_doubt(const float *group)
{
    int in_doubt = 0;
    CF_KEEP_LOOP
    for (int i = 0; i < CF_PIXEL_MULTIPLE; i++)
        in_doubt |= fabsf(group[i]) < SURE;
    return in_doubt;
}

static cf_stretch find_doubt(const float *verdicts, ptrdiff_t length)
{
    ptrdiff_t first = 0, last = (length - 1) / CF_PIXEL_MULTIPLE * CF_PIXEL_MULTIPLE;
    while (first <= last && !any_in_doubt(verdicts + first))
        first += CF_PIXEL_MULTIPLE;
    while (last > first && !any_in_doubt(verdicts + last))
        last -= CF_PIXEL_MULTIPLE;
    const ptrdiff_t stop = last + CF_PIXEL_MULTIPLE;
    return (cf_stretch){first, stop < length ? stop : length};
}

static void evaluate(const float *networks, ptrdiff_t n_networks, ptrdiff_t n_inputs,
                     const float *inputs, ptrdiff_t stride, const float *verdicts,
                     float *restrict outputs, ptrdiff_t length)
{
    const ptrdiff_t network_size = first_weights(networks) - networks + n_inputs * CF_UNITS;
    for (ptrdiff_t start = 0; start < length; start += CF_PIXEL_MULTIPLE) {
        float sums[CF_PIXEL_MULTIPLE] = {0}, *out = outputs + start;
        if (!verdicts)
            add_outputs(networks, n_inputs, inputs + start, stride, sums);
        memcpy(out, verdicts ? verdicts + start : sums, sizeof sums);
        if (!any_in_doubt(out))
            continue;
        for (ptrdiff_t k = !verdicts; k < n_networks; k++)
            add_outputs(networks + k * network_size, n_inputs, inputs + start, stride, sums);
        CF_KEEP_LOOP
        for (int i = 0; i < CF_PIXEL_MULTIPLE; i++)
            out[i] = fabsf(out[i]) < SURE ? sums[i] / n_networks : out[i];
    }
}

/* One layer for a batch of samples, each a row of `inputs` and of `hidden`. */
static void sample_layer(const float *weights, const float *restrict biases, const float *inputs,
                         ptrdiff_t n_inputs, float *restrict hidden)
{
    multiply((matrix){inputs, n_inputs, 1}, weights, CF_UNITS, CF_BATCH, n_inputs, hidden);
    for (int i = 0; i < CF_BATCH; i++)
        CF_KEEP_LOOP
        for (int unit = 0; unit < CF_UNITS; unit++)
            hidden[i * CF_UNITS + unit] = cf_max(hidden[i * CF_UNITS + unit] + biases[unit], 0);
}

/* Takes `slopes` back through a layer's rectifier, and finds that layer's gradient. */
static void layer_gradient(const float *inputs, ptrdiff_t n_inputs, const float *restrict hidden,
                           float *restrict slopes, float *restrict weights, float *restrict biases)
{
    for (int i = 0; i < CF_BATCH * CF_UNITS; i++)
        slopes[i] = hidden[i] > 0 ? slopes[i] : 0;
    for (int i = 0; i < CF_BATCH; i++)
        CF_KEEP_LOOP
        for (int unit = 0; unit < CF_UNITS; unit++)
            biases[unit] += slopes[i * CF_UNITS + unit];
    multiply((matrix){inputs, 1, n_inputs}, slopes, CF_UNITS, n_inputs, CF_BATCH, weights);
}

static void gradient(const float *parameters, ptrdiff_t n_inputs, const float *samples,
                     const float *targets, const float *weights, float *restrict gradient)
{
    const cf_fixed_rows *fixed = (const cf_fixed_rows *)parameters;
    cf_fixed_rows *fixed_gradient = memset(gradient, 0, sizeof(cf_fixed_rows));
    _Alignas(64) float first[CF_BATCH * CF_UNITS], first_slopes[CF_BATCH * CF_UNITS];
    _Alignas(64) float second[CF_BATCH * CF_UNITS], second_slopes[CF_BATCH * CF_UNITS];
    _Alignas(64) float errors[CF_BATCH], transposed[CF_UNITS * CF_UNITS];

    sample_layer(first_weights(parameters), fixed->first_biases, samples, n_inputs, first);
    sample_layer(fixed->second_weights, fixed->second_biases, first, CF_UNITS, second);
    for (int i = 0; i < CF_BATCH; i++) {
        float output = fixed->output_bias[0];
        for (int unit = 0; unit < CF_UNITS; unit++)
            output += fixed->output_weights[unit] * second[i * CF_UNITS + unit];
        errors[i] = (cf_logistic(output) - targets[i]) * weights[i] / CF_BATCH;
    }

    for (int i = 0; i < CF_BATCH; i++) {
        fixed_gradient->output_bias[0] += errors[i];
        CF_KEEP_LOOP
        for (int unit = 0; unit < CF_UNITS; unit++) {
            fixed_gradient->output_weights[unit] += errors[i] * second[i * CF_UNITS + unit];
            second_slopes[i * CF_UNITS + unit] = errors[i] * fixed->output_weights[unit];
        }
    }
    layer_gradient(first, CF_UNITS, second, second_slopes, fixed_gradient->second_weights,
                   fixed_gradient->second_biases);
    for (int i = 0; i < CF_UNITS; i++)
        for (int j = 0; j < CF_UNITS; j++)
            transposed[j * CF_UNITS + i] = fixed->second_weights[i * CF_UNITS + j];
    multiply((matrix){second_slopes, CF_UNITS, 1}, transposed, CF_UNITS, CF_BATCH, CF_UNITS,
             first_slopes);
    layer_gradient(samples, n_inputs, first, first_slopes, (float *)first_weights(gradient),
                   fixed_gradient->first_biases);
}

static void adam_step(float *restrict parameters, const float *restrict gradient,
                      float *restrict mean, float *restrict square, ptrdiff_t length, float rate,
                      float decay)
{
    for (ptrdiff_t i = 0; i < length; i++) {
        /* The tiny terms keep the moments of idle units from becoming slow subnormals. */
        mean[i] = 0.9f * mean[i] + 0.1f * gradient[i] + 1e-20f;
        square[i] = 0.99f * square[i] + 0.01f * gradient[i] * gradient[i] + 1e-14f;
        parameters[i] -= rate * (mean[i] / sqrtf(square[i]) + decay * parameters[i]);
    }
}

static void blend_rows(const float *first, const float *second, float share, float *out,
                       ptrdiff_t length)
{
    for (ptrdiff_t i = 0; i < length; i++)
        out[i] = first[i] + share * (second[i] - first[i]);
}

static void double_row(const float *restrict row, float *restrict out, ptrdiff_t n_pairs)
{
    for (ptrdiff_t i = 0; i < n_pairs; i++) {
        out[2 * i] = row[i];
        out[2 * i + 1] = 0.5f * (row[i] + row[i + 1]);
    }
    out[2 * n_pairs] = row[n_pairs];
}

CF_DEFINE_KERNELS(cf_network) = {find_doubt, evaluate, gradient, adam_step, blend_rows, double_row};
