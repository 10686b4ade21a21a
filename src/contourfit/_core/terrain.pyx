"""The features of the relief and their linear model, which csrc/terrain.h describes."""

cimport cython

from contourfit._core.arena cimport Arena, start_of
from contourfit._core.filters cimport Filter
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
    SPARE_PLANES = 5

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


cdef struct Planes:
    float *depth
    float *mask
    float *grey
    float *cost
    float *spare  # SPARE_PLANES more


@cython.final
cdef class Terrain:
    """The filters behind the features, for one size of object.

    Its methods take four float32 planes of one shape: the depth, the mask, the image and the costs.
    They overwrite all four, since fresh memory costs as much as a filter does.
    """

    cdef Filter fine_shape, coarse_shape, fine_shade, coarse_shade, doubt
    cdef Filter lowest, highest, smoothing
    cdef cf_land blank  # without a shape or planes

    def __init__(self, blurs, units, Filter lowest, Filter highest, Filter smoothing):
        self.fine_shape, self.coarse_shape, self.fine_shade, self.coarse_shade, self.doubt = blurs
        self.lowest, self.highest, self.smoothing = lowest, highest, smoothing
        self.blank.ndim = smoothing.ndim
        self.blank.units = [(0, *row)[smoothing.ndim - 2:] for row in units]

    def features(self, planes, const Py_ssize_t[:] pixels, int n_threads):
        """Return a row of features for each of these flat indices."""
        cdef Arena arena = Arena()
        cdef cf_land land = self.blank
        cdef Planes given = borrow(planes, &land, arena)
        if len(pixels) and not 0 <= np.min(pixels) <= np.max(pixels) < planes[0].size:
            raise IndexError("a pixel lies outside the terrain")
        cdef float[:, ::1] out = np.empty((len(pixels), CF_FEATURES), np.float32)
        cdef Py_ssize_t i
        with nogil:
            self.survey(given, &land, n_threads)
            for i in range(pixels.shape[0]):
                kernels.describe(&land, pixels[i], &out[i, 0])
        return out.base

    def heights(self, planes, const float[::1] weights, int n_threads):
        """Return the depth times its ratio, an intercept plus the weighted features, smoothed."""
        if weights.shape[0] != 1 + CF_FEATURES:
            raise ValueError(f"the relief needs {1 + CF_FEATURES} weights, not {weights.shape[0]}")
        cdef Arena arena = Arena()
        cdef cf_land land = self.blank
        cdef Planes given = borrow(planes, &land, arena)
        cdef Prediction job = Prediction(&land, &weights[0], given.spare)
        cdef Py_ssize_t n_rows = land.shape[0] * land.shape[1]
        with nogil:
            self.survey(given, &land, n_threads)
            cf_share(predict_rows, &job, n_rows, PIXELS_PER_THREAD // land.shape[2], n_threads)
            self.smoothing.apply(job.out, land.shape, given.mask, given.depth, n_threads)
        return planes[0]

    cdef int survey(self, Planes given, cf_land *land, int n_threads) except -1 nogil:
        """Make the land's planes. The first spare one is free again afterwards."""
        cdef const Py_ssize_t *shape = land.shape
        cdef Py_ssize_t size = shape[0] * shape[1] * shape[2]
        cdef float *between = given.spare
        cdef float *blurs[5]
        blurs[0], blurs[1], blurs[2] = between + size, between + 2 * size, given.mask
        blurs[3], blurs[4] = between + 3 * size, between + 4 * size
        self.fine_shape.apply(given.mask, shape, between, blurs[0], n_threads)
        self.coarse_shape.apply(given.mask, shape, between, blurs[1], n_threads)
        self.fine_shade.apply(given.grey, shape, between, blurs[2], n_threads)
        self.coarse_shade.apply(given.grey, shape, between, blurs[3], n_threads)
        self.doubt.apply(given.cost, shape, between, blurs[4], n_threads)
        self.lowest.apply(blurs[2], shape, between, given.grey, n_threads)
        self.highest.apply(blurs[2], shape, between, given.cost, n_threads)
        land.depth, land.low, land.high = given.depth, given.grey, given.cost
        for k in range(CF_BLURS):
            land.blurs[k] = blurs[k]
        return 0


cdef Planes borrow(planes, cf_land *land, Arena arena) except *:
    """Check the planes, and give the land their shape."""
    depth, mask, grey, cost = planes
    for plane in planes:
        if (plane.ndim, plane.shape, plane.dtype) != (land.ndim, depth.shape, np.float32):
            raise ValueError("the terrain's planes must be float32, and of one shape")
    land.shape = (1, *depth.shape)[land.ndim - 2:]
    return Planes(
        <float *>start_of(depth), <float *>start_of(mask), <float *>start_of(grey),
        <float *>start_of(cost), <float *>arena.take(SPARE_PLANES * depth.size, sizeof(float)),
    )
