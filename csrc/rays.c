#include "rays.h"

#include <math.h>

/* Indices of radii: the object's core, its inside, and the rim around it. */
enum { CORE = 5, INSIDE_STOP = 11, OUTSIDE_FIRST = 18, OUTSIDE_STOP = 28 };
enum { N_POINTS = CF_N_RADII * CF_N_RAYS };

#define EACH_RAY(ray) for (int ray = 0; ray < CF_N_RAYS; ray++)
#define EACH_POINT(r, ray) for (int r = 0; r < CF_N_RADII; r++) EACH_RAY(ray)

/* Sampling ------------------------------------------------------------------------------------ */

CF_INLINE float bilinear(const float *plane, ptrdiff_t height, ptrdiff_t width, float y, float x)
{
    y = cf_min(cf_max(y, 0), (float)(height - 1)); /* NaN gives 0 */
    x = cf_min(cf_max(x, 0), (float)(width - 1));
    const ptrdiff_t row = (ptrdiff_t)y, col = (ptrdiff_t)x;
    const ptrdiff_t down = row < height - 1 ? width : 0, right = col < width - 1;
    const float *at = plane + row * width + col;
    const float above = at[0] + (x - (float)col) * (at[right] - at[0]);
    const float below = at[down] + (x - (float)col) * (at[down + right] - at[down]);
    return above + (y - (float)row) * (below - above);
}

static void view(const float *plane, ptrdiff_t height, ptrdiff_t width, const float *frame,
                 float *out)
{
    for (int i = 0; i < CF_VIEW_SIZE; i++)
        for (int j = 0; j < CF_VIEW_SIZE; j++) {
            const float y = (2.0f * i + 1) / CF_VIEW_SIZE - 1, x = (2.0f * j + 1) / CF_VIEW_SIZE - 1;
            *out++ = bilinear(plane, height, width, frame[0] + frame[1] * y + frame[2] * x,
                              frame[3] + frame[4] * y + frame[5] * x);
        }
}

CF_INLINE float radius(int r) { return CF_FIRST_RADIUS + CF_RADIUS_STEP * r; }

static float mean(const float *values, int n)
{
    float lanes[CF_N_RAYS] = {0}, total = 0;
    for (int first = 0; first < n; first += CF_N_RAYS)
        EACH_RAY(ray) lanes[ray] += values[first + ray];
    EACH_RAY(ray) total += lanes[ray];
    return total / n;
}

typedef struct {
    cf_fan rows, cols, reach; /* the last is 1 on the box */
} points;

static void place_points(const cf_ring *curve, points *p)
{
    const float row = mean(curve->rows, CF_N_RAYS), col = mean(curve->cols, CF_N_RAYS);
    EACH_POINT(r, ray) {
        const float y = row + (curve->rows[ray] - row) * radius(r);
        const float x = col + (curve->cols[ray] - col) * radius(r);
        p->rows.at[r][ray] = y;
        p->cols.at[r][ray] = x;
        p->reach.at[r][ray] = cf_max(fabsf(y), fabsf(x));
    }
}

static void read_view(const float *view, const points *p, cf_fan *values)
{
    const float half = CF_VIEW_SIZE / 2;
    EACH_POINT(r, ray)
        values->at[r][ray] =
            bilinear(view, CF_VIEW_SIZE, CF_VIEW_SIZE, (p->rows.at[r][ray] + 1) * half - 0.5f,
                     (p->cols.at[r][ray] + 1) * half - 0.5f);
}

static void read_within(const float *view, const cf_ring *curve, cf_fan *values)
{
    points p;
    place_points(curve, &p);
    read_view(view, &p, values);
    EACH_POINT(r, ray) values->at[r][ray] *= p.reach.at[r][ray] < 1;
}

/* Shades -------------------------------------------------------------------------------------- */

/* The median over the rays, so that a neighbour on one side does not count. */
static float outside_of(const cf_fan *values)
{
    float rims[CF_N_RAYS] = {0}, median = 0;
    for (int r = OUTSIDE_FIRST; r < OUTSIDE_STOP; r++)
        EACH_RAY(ray) rims[ray] += values->at[r][ray];
    EACH_RAY(ray) {
        int below = 0, equal = 0;
        EACH_RAY(other) below += rims[other] < rims[ray], equal += rims[other] == rims[ray];
        if (below <= CF_N_RAYS / 2 && CF_N_RAYS / 2 < below + equal)
            median = rims[ray];
    }
    return median / (OUTSIDE_STOP - OUTSIDE_FIRST);
}

static float spread_of(const cf_fan *values)
{
    const float centre = mean((const float *)values, N_POINTS);
    cf_fan squares;
    EACH_POINT(r, ray)
        squares.at[r][ray] = (values->at[r][ray] - centre) * (values->at[r][ray] - centre);
    return sqrtf(mean((const float *)&squares, N_POINTS)) + 1e-6f;
}

static void compress(cf_fan *values, float gain)
{
    EACH_POINT(r, ray) {
        const float value = gain * values->at[r][ray];
        values->at[r][ray] = value / sqrtf(1 + 0.3f * fabsf(value));
    }
}

/* `likeness` runs from the outside's colour to the inside's, whichever is the brighter. `grey` is
 * the first channel. */
static void read_shades(const float *view, ptrdiff_t n_channels, const points *p, cf_fan *likeness,
                        cf_fan *grey)
{
    cf_fan other;
    float squared_contrast = 0;
    memset(likeness, 0, sizeof *likeness);
    for (ptrdiff_t channel = 0; channel < n_channels; channel++) {
        cf_fan *values = channel ? &other : grey;
        read_view(view + channel * CF_VIEW_SIZE * CF_VIEW_SIZE, p, values);
        const float inside = mean((const float *)values, INSIDE_STOP * CF_N_RAYS);
        const float outside = outside_of(values);
        EACH_POINT(r, ray) {
            values->at[r][ray] -= (inside + outside) / 2;
            likeness->at[r][ray] += values->at[r][ray] * (inside - outside);
        }
        squared_contrast += (inside - outside) * (inside - outside);
    }
    const float spread = spread_of(grey);
    compress(likeness, 2 / (squared_contrast + 0.09f * spread * spread));
    compress(grey, 1 / spread);
}

/* Features. Each of these writes one, and returns the place for the next. --------------------- */

/* A Gaussian blur across the rays. */
static cf_fan *around(const cf_fan *values, double sigma, cf_fan *out)
{
    const int reach = (int)(4 * sigma + 0.5);
    float taps[2 * CF_N_RAYS], total = 0;
    for (int k = -reach; k <= reach; k++)
        total += taps[k + reach] = (float)exp(-0.5 * k * k / (sigma * sigma));
    for (int r = 0; r < CF_N_RADII; r++) {
        float turns[3 * CF_N_RAYS], sums[CF_N_RAYS] = {0};
        for (int turn = 0; turn < 3; turn++)
            memcpy(turns + turn * CF_N_RAYS, values->at[r], sizeof sums);
        for (int k = -reach; k <= reach; k++)
            CF_KEEP_LOOP
            EACH_RAY(ray) sums[ray] += taps[k + reach] * turns[CF_N_RAYS + k + ray];
        EACH_RAY(ray) out->at[r][ray] = sums[ray] / total;
    }
    return out + 1;
}

CF_INLINE int stepped(int r, int step)
{
    return r + step < 0 ? 0 : r + step < CF_N_RADII ? r + step : CF_N_RADII - 1;
}

/* One feature for each of these numbers of steps along the rays. */
static cf_fan *along(const cf_fan *values, const int *steps, int count, cf_fan *out)
{
    for (int k = 0; k < count; k++, out++)
        for (int r = 0; r < CF_N_RADII; r++)
            memcpy(out->at[r], values->at[stepped(r, steps[k])], sizeof out->at[r]);
    return out;
}

/* The greatest value, or for a sign of -1 the least, met on the way from radius `first`. */
static cf_fan *running(const cf_fan *values, float sign, int first, int step, cf_fan *out)
{
    *out = *values;
    for (int r = first + step; 0 <= r && r < CF_N_RADII; r += step)
        EACH_RAY(ray)
            out->at[r][ray] = sign * cf_max(sign * out->at[r][ray], sign * out->at[r - step][ray]);
    return out + 1;
}

/* The share of each ray's squared slopes that lies between the centre and the point. */
static cf_fan *crossed(const cf_fan *values, cf_fan *out)
{
    float totals[CF_N_RAYS] = {0};
    EACH_POINT(r, ray) {
        const float slope = values->at[stepped(r, 1)][ray] - values->at[stepped(r, -1)][ray];
        out->at[r][ray] = totals[ray] += slope * slope;
    }
    EACH_POINT(r, ray) out->at[r][ray] /= totals[ray] + 0.1f;
    return out + 1;
}

/* Eight features of the points' places in the box, which say much of the object's own. */
static void describe_places(const cf_ring *curve, const points *p, const float *log_sides,
                            cf_fan *out)
{
    const float row = mean(curve->rows, CF_N_RAYS), col = mean(curve->cols, CF_N_RAYS);
    const double aspect = exp(log_sides[0] - log_sides[1]);
    float top = row, bottom = row, left = col, right = col;
    float support[CF_N_RAYS], log_lengths[CF_N_RAYS], log_radii[CF_N_RADII];
    EACH_RAY(ray) {
        const float y = curve->rows[ray], x = curve->cols[ray];
        top = cf_min(top, y), bottom = cf_max(bottom, y);
        left = cf_min(left, x), right = cf_max(right, x);
        support[ray] = 0;
        EACH_RAY(other)
            support[ray] = cf_max(support[ray], curve->rows[other] * y + curve->cols[other] * x);
        support[ray] /= sqrtf(y * y + x * x) + 1e-6f;
        /* A view is stretched to a square, which hides how long the outline really is. */
        const double down = (y - row) * aspect, across = x - col;
        log_lengths[ray] = (float)log(down * down + across * across + 1e-12) / 2;
    }
    for (int r = 0; r < CF_N_RADII; r++)
        log_radii[r] = (float)log(radius(r));
    const float usual_log_length = mean(log_lengths, CF_N_RAYS);
    EACH_POINT(r, ray) {
        const float y = p->rows.at[r][ray], x = p->cols.at[r][ray];
        out[0].at[r][ray] = radius(r);
        out[1].at[r][ray] = sqrtf(y * y + x * x);
        out[2].at[r][ray] = p->reach.at[r][ray];
        out[3].at[r][ray] = ((bottom - top) + (right - left)) / 2;
        out[4].at[r][ray] = support[ray];
        out[5].at[r][ray] = (log_sides[0] + log_sides[1]) / 2;
        out[6].at[r][ray] = log_lengths[ray] - usual_log_length;
        out[7].at[r][ray] = log_lengths[ray] - usual_log_length + log_radii[r];
    }
}

static void describe(const float *view, ptrdiff_t n_channels, const cf_ring *curve,
                     const float *log_sides, cf_fan *out)
{
    static const int LIKE_STEPS[] = {-4, -2, -1, 1, 2, 4}, GREY_STEPS[] = {-3, -1, 1, 3};
    static const int FAR_STEPS[] = {-2, 0, 2};
    const double close = 0.8, wide = 3, widest = 7; /* blurs, in rays */
    points p;
    cf_fan likeness, grey, like_close, grey_close, blurred;
    place_points(curve, &p);
    read_shades(view, n_channels, &p, &likeness, &grey);

    *out++ = likeness;
    around(&likeness, close, &like_close);
    out = along(&like_close, LIKE_STEPS, 6, out);
    around(&likeness, wide, &blurred);
    out = along(&blurred, FAR_STEPS, 3, out);
    out = around(&likeness, widest, out);

    *out++ = grey;
    around(&grey, close, &grey_close);
    out = along(&grey_close, GREY_STEPS, 4, out);
    around(&grey, wide, &blurred);
    out = along(&blurred, FAR_STEPS, 3, out);

    /* What lies between a point and the centre tells this object from its neighbours. */
    out = running(&like_close, -1, CORE, 1, out);
    out = running(&grey_close, 1, CORE, 1, out);
    out = running(&like_close, -1, CF_N_RADII - 1, -1, out);
    out = running(&grey_close, 1, CF_N_RADII - 1, -1, out);
    out = crossed(&grey_close, out);
    out = around(out - 1, wide, out);

    describe_places(curve, &p, log_sides, out);
}

static void cross(const cf_fan *log_odds, const cf_ring *curve, float *restrict radii,
                  float *restrict doubts)
{
    points p;
    place_points(curve, &p);
    EACH_RAY(ray) radii[ray] = CF_FIRST_RADIUS - CF_RADIUS_STEP / 2, doubts[ray] = 0;
    EACH_POINT(r, ray) {
        const float inside = p.reach.at[r][ray] < 1 ? cf_logistic(log_odds->at[r][ray]) : 0;
        radii[ray] += CF_RADIUS_STEP * inside;
        doubts[ray] += CF_RADIUS_STEP * inside * (1 - inside);
    }
}

CF_DEFINE_KERNELS(cf_rays) = {view, read_within, describe, cross};
