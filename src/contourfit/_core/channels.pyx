"""Passes over all the channels of a box, for which NumPy would need dozens of calls."""

from libc.math cimport fabs, sqrt
from libc.stdint cimport uint8_t
from libc.string cimport memset

from contourfit._core.arena cimport Arena
from contourfit._core.parallel cimport BRIEF

import numpy as np

cdef double SIGNIFICANT = 4.5  # standard errors


cdef void mix(
    const float[:, ::1] channels, const double[:, :] mixing, double low, double high,
    float[:, ::1] out,
) noexcept nogil:
    cdef Py_ssize_t k, channel, i
    cdef double share
    for k in range(mixing.shape[0]):
        memset(&out[k, 0], 0, out.shape[1] * sizeof(float))
        for channel in range(channels.shape[0]):
            share = mixing[k, channel] / (high - low) if high > low else 0
            for i in range(channels.shape[1] if share else 0):
                out[k, i] += share * (channels[channel, i] - low)


def mixed(const float[:, ::1] channels, const double[:, :] mixing, double low, double high):
    """Return `mixing` @ channels, after scaling those to run from 0 at `low` to 1 at `high`."""
    if mixing.shape[1] != channels.shape[0]:
        raise ValueError("the model does not match the image's channels")
    cdef float[:, ::1] out = np.empty((mixing.shape[0], channels.shape[1]), np.float32)
    if channels.shape[1] < BRIEF:
        mix(channels, mixing, low, high, out)
    else:
        with nogil:
            mix(channels, mixing, low, high, out)
    return out.base


cdef void centre(double *values, const uint8_t *valid, Py_ssize_t n, double count) noexcept nogil:
    """Subtract the mean within the region, and clear the rest."""
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += values[i] if not valid or valid[i] else 0
    for i in range(n):
        values[i] = values[i] - total / count if not valid or valid[i] else 0


cdef bint neighbours_agree(
    double *values, const uint8_t *valid, Py_ssize_t n_channels, Py_ssize_t size, Py_ssize_t width
) noexcept nogil:
    """Whether they are correlated. Leaves each value's distance from its channel's mean."""
    cdef double count = size, together = 0, alone = 0
    cdef Py_ssize_t channel, row, i
    for i in range(size if valid else 0):
        count -= not valid[i]
    for channel in range(n_channels):
        plane = values + channel * size
        centre(plane, valid, size, max(count, 1))
        for row in range(size // width):
            for i in range(row * width, row * width + width):
                alone += plane[i] * plane[i]
                together += plane[i] * (
                    (plane[i - 1] if i > row * width else 0) + (plane[i - width] if row else 0)
                )
    for i in range(n_channels * size):
        values[i] = fabs(values[i])
    return together * sqrt(count / 2) > SIGNIFICANT * alone


cdef bint has_structure(
    const float[:, :, ::1] planes, const uint8_t *valid, double *values
) noexcept nogil:
    cdef Py_ssize_t size = planes.shape[1] * planes.shape[2], i
    for i in range(planes.shape[0] * size):
        values[i] = (&planes[0, 0, 0])[i]
    for _ in range(2):
        if neighbours_agree(values, valid, planes.shape[0], size, planes.shape[2]):
            return True
    return False


def are_blank(const float[:, :, ::1] planes, const uint8_t[:, ::1] valid):
    """Whether no pixel's value, or its distance from the mean, says anything of its neighbours'."""
    cdef Py_ssize_t size = planes.shape[1] * planes.shape[2]
    if not size or valid is not None and valid.shape[0] * valid.shape[1] != size:
        raise ValueError("the region and the image differ in shape")
    cdef const uint8_t *inside = NULL
    if valid is not None:
        inside = &valid[0, 0]
    cdef Arena arena = Arena()
    cdef double *values = <double *>arena.take(planes.shape[0] * size, sizeof(double))
    if size < BRIEF:
        return not has_structure(planes, inside, values)
    with nogil:
        structured = has_structure(planes, inside, values)
    return not structured
