"""The features of the relief, which do not depend on orientation, and their linear model.

Planes are 3-D; a 2-D image is one slice.
"""

from cython.parallel cimport prange
from libc.float cimport FLT_MIN
from libc.math cimport fabsf, sqrtf

import numpy as np

cdef enum:
    N_BLURS = 5  # two of the mask, two of the image, and one of the costs
    N_FEATURES = 2 + 4 * N_BLURS

cdef float LEAST_RATIO = 0.05
cdef float ROUNDING = 1e-4  # a smaller relative contrast is not amplified


cdef inline void describe(
    const float *p, float gain, const Py_ssize_t *back, const Py_ssize_t *ahead, const float *units,
    int first_axis, float *out,
) noexcept nogil:
    """The gradient's length, and the Hessian's trace and anisotropy, all times `gain`."""
    cdef float slope = 0, trace = 0, norm = 0, d
    cdef int i, j
    for i in range(first_axis, 3):
        d = (p[ahead[i]] - p[back[i]]) * gain * units[i]
        slope += d * d
        d = ((p[ahead[i]] - p[0]) + (p[back[i]] - p[0])) * gain * (units[i] * units[i])
        trace += d
        norm += d * d
        for j in range(first_axis, i):
            d = (p[ahead[i] + ahead[j]] - p[ahead[i] + back[j]]) - (
                p[back[i] + ahead[j]] - p[back[i] + back[j]]
            )
            d = d * gain * (units[i] * units[j])
            norm += d * d / 8
    out[0], out[1] = sqrtf(slope) / 2, trace
    out[2] = sqrtf(max(norm - trace * trace / (3 - first_axis), 0))


cdef class Terrain:
    """C-contiguous planes of one shape.

    `depth` is in radii. `low` and `high` bound the image nearby. Row k of `units` is the scale
    of blur k in pixels along each axis.
    """

    cdef list arrays  # owns what the pointers point to
    cdef const float *depth
    cdef const float *low
    cdef const float *high
    cdef const float *blurs[N_BLURS]
    cdef float units[N_BLURS][3]
    cdef Py_ssize_t shape[3]
    cdef int ndim

    def __init__(self, depth, low, high, blurs, units):
        self.arrays = [depth, low, high, *blurs]
        if [plane.shape for plane in self.arrays] != [depth.shape] * (3 + N_BLURS):
            raise ValueError("the terrain's planes differ in shape")
        self.ndim = depth.ndim
        self.shape = (1, *depth.shape)[self.ndim - 2:]
        self.units = [(0, *row)[self.ndim - 2:] for row in units]
        self.depth, self.low, self.high = values_of(depth), values_of(low), values_of(high)
        for k in range(N_BLURS):
            self.blurs[k] = values_of(blurs[k])

    cdef void read(self, Py_ssize_t z, Py_ssize_t y, Py_ssize_t x, float *out) noexcept nogil:
        cdef Py_ssize_t row = self.shape[2], plane = self.shape[1] * row
        cdef Py_ssize_t i = z * plane + y * row + x, k
        cdef Py_ssize_t back[3]
        cdef Py_ssize_t ahead[3]
        back[0], ahead[0] = -plane * (z > 0), plane * (z + 1 < self.shape[0])
        back[1], ahead[1] = -row * (y > 0), row * (y + 1 < self.shape[1])
        back[2], ahead[2] = -1 * (x > 0), x + 1 < row
        out[0], out[1] = self.depth[i], sqrtf(self.depth[i])
        cdef float contrast = self.high[i] - self.low[i] + ROUNDING * fabsf(self.high[i])
        cdef float image_gain = 1 / contrast if contrast > FLT_MIN else 0, gain, zero
        for k in range(N_BLURS):
            gain = image_gain if k in (2, 3) else 1
            zero = self.low[i] if k in (2, 3) else 0
            out[2 + 4 * k] = (self.blurs[k][i] - zero) * gain
            if self.ndim == 2:  # a constant lets the compiler unroll the loops over axes
                describe(self.blurs[k] + i, gain, back, ahead, self.units[k], 1, out + 3 + 4 * k)
            else:
                describe(self.blurs[k] + i, gain, back, ahead, self.units[k], 0, out + 3 + 4 * k)

    cdef void predict_row(self, Py_ssize_t row, const float *weights, float *out) noexcept nogil:
        cdef Py_ssize_t z = row // self.shape[1], y = row % self.shape[1], x, k
        cdef const float *depth = self.depth + row * self.shape[2]
        cdef float features[N_FEATURES]
        cdef float ratio
        for x in range(self.shape[2]):
            out[x] = 0
            if depth[x] > 0:
                self.read(z, y, x, features)
                ratio = weights[0]
                for k in range(N_FEATURES):
                    ratio += weights[1 + k] * features[k]
                out[x] = depth[x] * (min(ratio, 1) if ratio > LEAST_RATIO else LEAST_RATIO)

    def features(self, pixels):
        """Return a row of features for each of these flat indices."""
        cdef Py_ssize_t[:, :] at = np.array(np.unravel_index(pixels, tuple(self.shape)))
        cdef float[:, ::1] out = np.empty((at.shape[1], N_FEATURES), np.float32)
        cdef Py_ssize_t i
        with nogil:
            for i in range(at.shape[1]):
                self.read(at[0, i], at[1, i], at[2, i], &out[i, 0])
        return out.base

    def predict(self, const float[::1] weights, int n_threads):
        """Return the depth times its ratio: an intercept plus the weighted features."""
        if weights.shape[0] != 1 + N_FEATURES:
            raise ValueError(f"the relief needs {1 + N_FEATURES} weights, not {weights.shape[0]}")
        heights = np.empty_like(self.arrays[0])
        cdef float[:, ::1] out = heights.reshape(-1, self.shape[2])
        cdef Py_ssize_t row
        for row in prange(
            out.shape[0], nogil=True, num_threads=n_threads, schedule="static", chunksize=8
        ):
            self.predict_row(row, &weights[0], &out[row, 0])
        return heights


cdef const float *values_of(plane) except NULL:
    if not (plane.flags.c_contiguous and plane.size):
        raise ValueError("the terrain's planes must be C-contiguous, and not empty")
    cdef const float[::1] flat = plane.reshape(-1)
    return &flat[0]
