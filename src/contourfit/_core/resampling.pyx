"""Linear interpolation of a volume on another grid with the same axes."""

from contourfit._core.memory cimport empty
from contourfit._core.parallel cimport cf_share

import numpy as np

cdef enum:
    PIXELS_PER_THREAD = 1 << 15  # at least

cdef struct Axis:  # for each new position, the old one before it and how far past that it lies
    const Py_ssize_t *before
    const float *share
    Py_ssize_t n_old, n_new

cdef struct Resampling:
    const float *old
    float *new
    float *blends  # for each thread, a row of the old width and one more
    Axis axes[3]


cdef inline float between(float a, float b, float share) noexcept nogil:
    return a + share * (b - a)


cdef void resample_row(const Resampling *job, Py_ssize_t row, float *blend) noexcept nogil:
    cdef const Axis *zs = &job.axes[0]
    cdef const Axis *ys = &job.axes[1]
    cdef Axis xs = job.axes[2]
    cdef Py_ssize_t z = row // ys.n_new, y = row % ys.n_new, x, width = xs.n_old
    cdef Py_ssize_t next_z = (zs.before[z] + 1 < zs.n_old) * ys.n_old * width
    cdef Py_ssize_t next_y = (ys.before[y] + 1 < ys.n_old) * width
    cdef const float *old = job.old + (zs.before[z] * ys.n_old + ys.before[y]) * width
    cdef float *new = job.new + row * xs.n_new
    cdef float z_share = zs.share[z], y_share = ys.share[y]
    for x in range(width):
        blend[x] = between(
            between(old[x], old[x + next_y], y_share),
            between(old[x + next_z], old[x + next_z + next_y], y_share),
            z_share,
        )
    blend[width] = blend[width - 1]
    for x in range(xs.n_new):
        new[x] = between(blend[xs.before[x]], blend[xs.before[x] + 1], xs.share[x])


cdef Py_ssize_t resample_rows(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef const Resampling *job = <Resampling *>context
    cdef Py_ssize_t row
    for row in range(first, stop):
        resample_row(job, row, job.blends + thread * (job.axes[2].n_old + 1))
    return 0


def interpolate(const float[:, :, ::1] volume, positions, int n_threads):
    """Return the values on the grid of these positions along each axis. The frame repeats."""
    if len(positions) != 3 or not (volume.size and all([len(each) for each in positions])):
        raise ValueError("each axis needs pixels, and positions")
    cdef Resampling job
    cdef const Py_ssize_t[::1] before
    cdef const float[::1] share
    cdef int axis
    tables = []  # owns what the axes point to
    for axis in range(3):
        inside = np.fmin(np.fmax(positions[axis], 0), volume.shape[axis] - 1)
        before, share = inside.astype(np.intp), (inside - np.floor(inside)).astype(np.float32)
        tables.append((before, share))
        job.axes[axis] = Axis(&before[0], &share[0], volume.shape[axis], before.shape[0])
    cdef float[:, :, ::1] new = empty([len(each) for each in positions], np.float32)
    cdef float[:, ::1] blends = np.empty((n_threads, volume.shape[2] + 1), np.float32)
    job.old, job.new, job.blends = &volume[0, 0, 0], &new[0, 0, 0], &blends[0, 0]
    with nogil:
        cf_share(
            resample_rows, &job, new.shape[0] * new.shape[1], PIXELS_PER_THREAD // new.shape[2],
            n_threads,
        )
    return new.base
