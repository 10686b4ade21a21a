"""The features of the relief and their linear model, which csrc/terrain.h describes."""

from contourfit._core.parallel cimport cf_share

import numpy as np

cdef extern from "terrain.h" nogil:
    enum: CF_BLURS, CF_FEATURES
    ctypedef struct cf_land:
        int ndim
        Py_ssize_t shape[3]
        const float *depth
        const float *low
        const float *high
        const float *blurs[5]
        float units[5][3]
    ctypedef struct cf_terrain:
        void (*describe)(const cf_land *, Py_ssize_t, float *) noexcept nogil
        void (*predict_row)(const cf_land *, Py_ssize_t, const float *, float *) noexcept nogil
    const cf_terrain *cf_terrain_select()

cdef const cf_terrain *kernels = cf_terrain_select()

cdef enum:
    PIXELS_PER_THREAD = 1 << 14  # at least; enough to outweigh waking it

cdef struct Prediction:
    const cf_land *land
    const float *weights
    float *out


cdef Py_ssize_t predict_rows(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Prediction *job = <Prediction *>context
    cdef Py_ssize_t row
    for row in range(first, stop):
        kernels.predict_row(job.land, row, job.weights, job.out + row * job.land.shape[2])
    return 0


cdef class Terrain:
    """A `cf_land`, and the arrays that it points into."""

    cdef list arrays
    cdef cf_land land

    def __init__(self, depth, low, high, blurs, units):
        self.arrays = [depth, low, high, *blurs]
        if [plane.shape for plane in self.arrays] != [depth.shape] * (3 + CF_BLURS):
            raise ValueError("the terrain's planes differ in shape")
        cdef cf_land *land = &self.land
        land.ndim = depth.ndim
        land.shape = (1, *depth.shape)[land.ndim - 2:]
        land.units = [(0, *row)[land.ndim - 2:] for row in units]
        land.depth, land.low, land.high = values_of(depth), values_of(low), values_of(high)
        for k in range(CF_BLURS):
            land.blurs[k] = values_of(blurs[k])

    def features(self, const Py_ssize_t[:] pixels):
        """Return a row of features for each of these flat indices."""
        if len(pixels) and not 0 <= np.min(pixels) <= np.max(pixels) < self.arrays[0].size:
            raise IndexError("a pixel lies outside the terrain")
        cdef float[:, ::1] out = np.empty((len(pixels), CF_FEATURES), np.float32)
        cdef Py_ssize_t i
        with nogil:
            for i in range(pixels.shape[0]):
                kernels.describe(&self.land, pixels[i], &out[i, 0])
        return out.base

    def predict(self, const float[::1] weights, int n_threads):
        """Return the depth times its ratio: an intercept plus the weighted features."""
        if weights.shape[0] != 1 + CF_FEATURES:
            raise ValueError(f"the relief needs {1 + CF_FEATURES} weights, not {weights.shape[0]}")
        heights = np.empty_like(self.arrays[0])
        cdef Prediction job = Prediction(&self.land, &weights[0], <float *>values_of(heights))
        cdef const Py_ssize_t *shape = self.land.shape
        with nogil:
            cf_share(
                predict_rows, &job, shape[0] * shape[1], PIXELS_PER_THREAD // shape[2], n_threads
            )
        return heights


cdef const float *values_of(plane) except NULL:
    if not (plane.flags.c_contiguous and plane.size):
        raise ValueError("the terrain's planes must be C-contiguous, and not empty")
    cdef const float[::1] flat = plane.reshape(-1)
    return &flat[0]
