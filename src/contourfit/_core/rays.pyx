"""Outlining the object in a box with networks that read along rays; see csrc/rays.h.

Arrays hold several boxes: views are (count, channels, SIZE, SIZE), curves are (count, 2, N_RAYS)
rows and columns, and the logs of the boxes' sides are (count, 2).
"""

from libc.math cimport M_PI, fabs, sqrt

from contourfit._core.arena cimport Arena
from contourfit._core.curves cimport Point, Polygons, smooth
from contourfit._core.network cimport check_networks, evaluate_table

import numpy as np

cdef extern from "rays.h" nogil:
    enum: CF_VIEW_SIZE, CF_N_RAYS, CF_N_RADII, CF_N_RAY_FEATURES
    const float CF_FIRST_RADIUS, CF_RADIUS_STEP
    ctypedef struct cf_ring:
        float rows[CF_N_RAYS]
        float cols[CF_N_RAYS]
    ctypedef struct cf_fan:
        pass
    ctypedef struct cf_rays:
        void (*view)(const float *, Py_ssize_t, Py_ssize_t, const float *, float *) noexcept nogil
        void (*read_within)(const float *, const cf_ring *, cf_fan *) noexcept nogil
        void (*describe)(
            const float *, Py_ssize_t, const cf_ring *, const float *, cf_fan *
        ) noexcept nogil
        void (*cross)(const cf_fan *, const cf_ring *, float *, float *) noexcept nogil
    const cf_rays *cf_rays_select()

cdef const cf_rays *kernels = cf_rays_select()

SIZE, N_RAYS = CF_VIEW_SIZE, CF_N_RAYS
RADII = CF_FIRST_RADIUS + CF_RADIUS_STEP * np.arange(CF_N_RADII)
_ANGLES = np.arange(N_RAYS, dtype=np.float32) * (2 * np.pi / N_RAYS)
FIRST_GUESS = 0.6 * np.array([[np.cos(_ANGLES), np.sin(_ANGLES)]])

cdef Py_ssize_t FINER = 4  # points of a polygon for each ray
cdef double[::1] PULSE = FINER * np.fft.irfft(np.ones(N_RAYS // 2 + 1), FINER * N_RAYS)
cdef double LEAST_DOUBT = 0.01  # in radii; no ray counts for more than one this sure


cdef struct Frame:
    float terms[6]


cdef Frame as_frame(const float[:, :, ::1] planes, centre, axes, steps) except *:
    if not (0 < planes.shape[1] < 2**24 and 0 < planes.shape[2] < 2**24 and planes.shape[0]):
        raise ValueError("a box must have under 2**24 pixels along each axis")
    cdef Frame frame
    frame.terms = [term / steps[k] for k in range(2) for term in (centre[k], *axes[k])]
    return frame


cdef void write_view(
    const float[:, :, ::1] planes, Frame frame, float[:, :, ::1] out
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(planes.shape[0]):
        kernels.view(&planes[k, 0, 0], planes.shape[1], planes.shape[2], frame.terms, &out[k, 0, 0])


def view(const float[:, :, ::1] planes, centre, axes, steps):
    """Sample the planes at (`centre` + `axes` @ (y, x)) / `steps`, for a view's y and x."""
    cdef Frame frame = as_frame(planes, centre, axes, steps)
    cdef float[:, :, ::1] out = np.empty((planes.shape[0], SIZE, SIZE), np.float32)
    with nogil:
        write_view(planes, frame, out)
    return out.base


cdef cf_ring *as_rings(const float[:, :, ::1] curves) except? NULL:
    if (curves.shape[1], curves.shape[2]) != (2, CF_N_RAYS):
        raise ValueError("a curve needs a row and a column for each ray")
    return <cf_ring *>&curves[0, 0, 0]


cdef int check_boxes(
    const float[:, :, :, ::1] views, const float[:, :, ::1] curves, const float[:, ::1] log_sides
) except -1:
    if not (
        views.shape[0] == curves.shape[0] == log_sides.shape[0] and log_sides.shape[1] == 2
        and views.shape[1] and views.shape[2] == views.shape[3] == CF_VIEW_SIZE
    ):
        raise ValueError("the views, the curves and the boxes' sides do not match")
    return 0


cdef Point centre_of(const float *rows, const float *cols, Py_ssize_t n) noexcept nogil:
    cdef Point centre = Point(0, 0)
    cdef Py_ssize_t i
    for i in range(n):
        centre = Point(centre.row + rows[i], centre.col + cols[i])
    return Point(centre.row / n, centre.col / n)


cdef void even_out(
    const float *rows, const float *cols, Py_ssize_t n, double *arcs, cf_ring *ring
) noexcept nogil:
    """Space the ring's points evenly along a polygon, after undoing its elongation."""
    cdef Point centre = centre_of(rows, cols, n)
    cdef double yy = 0, yx = 0, xx = 0, y, x, at, share
    cdef Py_ssize_t ray, i, j
    for i in range(n + 1):  # the first point twice: saved networks depend on the exact result
        y, x = rows[i % n] - centre.row, cols[i % n] - centre.col
        yy, yx, xx = yy + y * y, yx + y * x, xx + x * x
    arcs[0] = 0
    for i in range(n):
        y, x = rows[(i + 1) % n] - rows[i], cols[(i + 1) % n] - cols[i]
        arcs[i + 1] = arcs[i] + sqrt(fabs(xx * y * y - 2 * yx * y * x + yy * x * x)) + 1e-9
    i = 0
    for ray in range(CF_N_RAYS):
        at = arcs[n] * ray / CF_N_RAYS
        while i < n - 1 and arcs[i + 1] < at:
            i += 1
        j, share = (i + 1) % n, (at - arcs[i]) / (arcs[i + 1] - arcs[i])
        ring.rows[ray] = rows[i] + share * (rows[j] - rows[i])
        ring.cols[ray] = cols[i] + share * (cols[j] - cols[i])


cdef int stretch(
    cf_ring *ring, const float *radii, const float *doubts, double stiffness, Arena arena
) except -1 nogil:
    """Move each point along its ray, and let the sure ones carry the doubtful."""
    cdef Point centre = centre_of(ring.rows, ring.cols, CF_N_RAYS)
    cdef Point offsets[CF_N_RAYS]
    cdef double weights[CF_N_RAYS]
    cdef Py_ssize_t[2] bounds = [0, CF_N_RAYS]
    cdef Polygons curve = Polygons(&offsets[0], &bounds[0], 1, True)
    cdef double mean_weight = 0
    cdef int ray
    for ray in range(CF_N_RAYS):
        offsets[ray].row = (ring.rows[ray] - centre.row) * radii[ray]
        offsets[ray].col = (ring.cols[ray] - centre.col) * radii[ray]
        weights[ray] = 1 / (doubts[ray] + LEAST_DOUBT)
        mean_weight += weights[ray] / CF_N_RAYS
    for ray in range(CF_N_RAYS):
        weights[ray] /= mean_weight
    smooth(&curve, weights, <double *>arena.zeros(CF_N_RAYS, sizeof(double)), stiffness, arena, 1)
    cdef double unshrink = 1 + stiffness * (2 * M_PI / CF_N_RAYS) ** 4  # exact for any ellipse
    for ray in range(CF_N_RAYS):
        ring.rows[ray] = centre.row + unshrink * curve.points[ray].row
        ring.cols[ray] = centre.col + unshrink * curve.points[ray].col
    return 0


def evened(const float[:, :, ::1] polygons):
    """Return curves along polygons of any one length, whose rays sweep about equal areas."""
    cdef Py_ssize_t k, n = polygons.shape[2]
    if polygons.shape[1] != 2 or not n:
        raise ValueError("a polygon needs rows and columns")
    result = np.empty((polygons.shape[0], 2, CF_N_RAYS), np.float32)
    cdef cf_ring *rings = as_rings(result)
    cdef Arena arena = Arena()
    cdef double *arcs = <double *>arena.take(n + 1, sizeof(double))
    for k in range(polygons.shape[0]):
        even_out(&polygons[k, 0, 0], &polygons[k, 1, 0], n, arcs, rings + k)
    return result


def smoothed(curves, double stiffness):
    """Return the curves as `advanced` would leave them if every ray were sure of its point."""
    result = curves.copy()
    cdef cf_ring *rings = as_rings(result)
    cdef float[::1] ones = np.ones(CF_N_RAYS, np.float32)
    cdef Arena arena = Arena()
    cdef Py_ssize_t k
    for k in range(len(result)):
        stretch(rings + k, &ones[0], &ones[0], stiffness, arena)
    return result


def examples(
    const float[:, :, :, ::1] views, const float[:, :, :, ::1] masks, curves,
    const float[:, ::1] log_sides,
):
    """Return the (count, features, radii, rays) inputs, and the (count, radii, rays) targets."""
    cdef const cf_ring *rings = as_rings(curves)
    check_boxes(views, curves, log_sides)
    check_boxes(masks, curves, log_sides)
    cdef Py_ssize_t count = views.shape[0], k
    cdef float[:, :, :, ::1] inputs = np.empty(
        (count, CF_N_RAY_FEATURES, CF_N_RADII, CF_N_RAYS), np.float32
    )
    cdef float[:, :, ::1] targets = np.empty((count, CF_N_RADII, CF_N_RAYS), np.float32)
    with nogil:
        for k in range(count):
            kernels.describe(
                &views[k, 0, 0, 0], views.shape[1], rings + k, &log_sides[k, 0],
                <cf_fan *>&inputs[k, 0, 0, 0],
            )
            kernels.read_within(&masks[k, 0, 0, 0], rings + k, <cf_fan *>&targets[k, 0, 0])
    return inputs.base, targets.base


cdef double advance(
    const float[:, :, ::1] networks, const float[:, :, ::1] view, const float *log_sides,
    double stiffness, cf_ring *ring, cf_fan *inputs, Arena arena,
) except? -1 nogil:
    """Move to where the networks say that the rays leave the object; return the mean doubt."""
    cdef cf_fan log_odds
    cdef float radii[CF_N_RAYS]
    cdef float doubts[CF_N_RAYS]
    cdef double doubt = 0
    cdef int ray
    kernels.describe(&view[0, 0, 0], view.shape[0], ring, log_sides, inputs)
    evaluate_table(networks, <float *>inputs, CF_N_RADII * CF_N_RAYS, <float *>&log_odds)
    kernels.cross(&log_odds, ring, radii, doubts)
    stretch(ring, radii, doubts, stiffness, arena)
    for ray in range(CF_N_RAYS):
        doubt += doubts[ray] / CF_N_RAYS
    return doubt


def advanced(
    const float[:, :, ::1] networks, const float[:, :, :, ::1] views, curves,
    const float[:, ::1] log_sides, double stiffness,
):
    """Return the curves after one stage."""
    result = curves.copy()
    cdef cf_ring *rings = as_rings(result)
    check_boxes(views, result, log_sides)
    check_networks(networks, CF_N_RAY_FEATURES)
    cdef Arena arena = Arena()
    cdef cf_fan *inputs = <cf_fan *>arena.take(CF_N_RAY_FEATURES, sizeof(cf_fan))
    cdef Py_ssize_t k
    with nogil:
        for k in range(views.shape[0]):
            advance(networks, views[k], &log_sides[k, 0], stiffness, rings + k, inputs, arena)
    return result


cdef void write_polygon(const cf_ring *ring, Point size, double[:, ::1] out) noexcept nogil:
    """Interpolate by the Fourier series, and convert to the pixels of the box."""
    cdef Py_ssize_t i, ray
    cdef double y, x, share
    for i in range(out.shape[0]):
        y = x = 1
        for ray in range(CF_N_RAYS):
            share = PULSE[i - FINER * ray + (out.shape[0] if i < FINER * ray else 0)]
            y, x = y + share * ring.rows[ray], x + share * ring.cols[ray]
        out[i, 0], out[i, 1] = y * size.row / 2 - 0.5, x * size.col / 2 - 0.5


def outline(
    const float[:, :, :, ::1] stages, const float[:, :, ::1] planes, steps, shape, log_sides,
    double stiffness,
):
    """Run every stage on a box of this shape, whose planes have a pixel for each of `steps`.

    Returns a polygon in the box's pixels, and the doubt about it in radii.
    """
    if not stages.shape[0]:
        raise ValueError("the model has no stages")
    check_networks(stages[0], CF_N_RAY_FEATURES)
    cdef Point size = Point(shape[0], shape[1])
    cdef double down = size.row / 2, across = size.col / 2
    cdef Frame frame = as_frame(planes, (down - 0.5, across - 0.5), ((down, 0), (0, across)), steps)
    cdef float[:, :, ::1] view = np.empty((planes.shape[0], SIZE, SIZE), np.float32)
    cdef float[2] sides = log_sides
    cdef cf_ring ring = as_rings(FIRST_GUESS)[0], last
    cdef double[:, ::1] polygon = np.empty((PULSE.shape[0], 2))
    cdef Arena arena = Arena()
    cdef cf_fan *inputs = <cf_fan *>arena.take(CF_N_RAY_FEATURES, sizeof(cf_fan))
    cdef double arcs[CF_N_RAYS + 1]
    cdef double doubt = 0
    cdef Py_ssize_t k
    with nogil:
        write_view(planes, frame, view)
        for k in range(stages.shape[0]):
            last = ring
            even_out(last.rows, last.cols, CF_N_RAYS, arcs, &ring)
            doubt = advance(stages[k], view, sides, stiffness, &ring, inputs, arena)
        write_polygon(&ring, size, polygon)
    return polygon.base, doubt
