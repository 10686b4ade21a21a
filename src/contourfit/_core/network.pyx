"""Training the pixel classifier, and running it over planes of mixed resolution.

Coarse planes are interpolated a run of pixels at a time, so they never exist at full size.
"""

from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

import numpy as np

cdef extern from "network.h" nogil:
    enum: CF_UNITS, CF_BATCH, CF_INPUT_MULTIPLE
    ctypedef struct cf_fixed_rows:
        pass
    ctypedef struct cf_stretch:
        Py_ssize_t first, stop
    ctypedef struct cf_network:
        cf_stretch (*find_doubt)(const float *, Py_ssize_t) noexcept nogil
        void (*evaluate)(
            const float *, Py_ssize_t, Py_ssize_t, const float *, Py_ssize_t, const float *,
            float *, Py_ssize_t,
        ) noexcept nogil
        void (*gradient)(
            const float *, Py_ssize_t, const float *, const float *, const float *, float *
        ) noexcept nogil
        void (*adam_step)(
            float *, const float *, float *, float *, Py_ssize_t, float, float
        ) noexcept nogil
        void (*blend_rows)(const float *, const float *, float, float *, Py_ssize_t) noexcept nogil
        void (*double_row)(const float *, float *, Py_ssize_t) noexcept nogil
    const cf_network *cf_network_select()

cdef const cf_network *kernels = cf_network_select()

cdef enum:
    RUN = 512  # pixels; a multiple of 2 ** MAX_HALVINGS, so runs start on every plane's pixels
    STRIDE = RUN + 16  # has room for a last midpoint, and spreads the inputs over the cache

UNITS, BATCH, INPUT_MULTIPLE = CF_UNITS, CF_BATCH, CF_INPUT_MULTIPLE
cdef Py_ssize_t fixed_rows = sizeof(cf_fixed_rows) // sizeof(float) // CF_UNITS
FIXED_ROWS = fixed_rows

cdef struct Neighbours:
    Py_ssize_t before, after  # offsets into a plane
    float share  # of `after`


cdef inline Neighbours neighbours(const Plane *plane, int axis, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t coarse = index >> plane.halvings[axis], step = 1
    cdef Py_ssize_t rest = index - (coarse << plane.halvings[axis])
    for later in range(axis + 1, 3):
        step *= plane.shape[later]
    return Neighbours(
        coarse * step,
        min(coarse + 1, plane.shape[axis] - 1) * step,
        <float>rest / (1 << plane.halvings[axis]),
    )


cdef inline float bilinear(const float *values, Neighbours y, Neighbours x) noexcept nogil:
    cdef const float *above = values + y.before
    cdef const float *below = values + y.after
    cdef float left = above[x.before] + y.share * (below[x.before] - above[x.before])
    cdef float right = above[x.after] + y.share * (below[x.after] - above[x.after])
    return left + x.share * (right - left)


cdef void read_pixel(const Inputs *inputs, Py_ssize_t pixel, float *out) noexcept nogil:
    """Interpolate every input at the pixel with this flat index."""
    cdef Py_ssize_t k, row = pixel // inputs.shape[2], column = pixel % inputs.shape[2]
    cdef Py_ssize_t depth = row // inputs.shape[1], height = row % inputs.shape[1]
    cdef const Plane *plane
    cdef Neighbours z, y, x
    for k in range(inputs.count):
        plane = &inputs.planes[k]
        z, y = neighbours(plane, 0, depth), neighbours(plane, 1, height)
        x = neighbours(plane, 2, column)
        out[k] = bilinear(plane.values + z.before, y, x)
        if z.share:
            out[k] += z.share * (bilinear(plane.values + z.after, y, x) - out[k])


cdef inline const float *blend(
    const float *values, Neighbours pair, float *out, Py_ssize_t length
) noexcept nogil:
    if pair.share == 0:
        return values + pair.before
    kernels.blend_rows(values + pair.before, values + pair.after, pair.share, out, length)
    return out


cdef void read_run(
    const Plane *plane, Py_ssize_t depth, Py_ssize_t height, Py_ssize_t start, Py_ssize_t length,
    float *out, float *scratch,
) noexcept nogil:
    """Interpolate one input along part of a row."""
    cdef Neighbours z = neighbours(plane, 0, depth), y = neighbours(plane, 1, height)
    cdef int left, halvings = plane.halvings[2]
    cdef Py_ssize_t first = start >> halvings
    cdef Py_ssize_t count = min(((length - 1) >> halvings) + 2, plane.shape[2] - first)
    # The doublings alternate between two buffers, and must end in `out`.
    cdef float *target = scratch if halvings % 2 else out
    cdef const float *values = plane.values + first
    if z.share:
        kernels.blend_rows(
            blend(values + z.before, y, scratch + STRIDE, count),
            blend(values + z.after, y, scratch + 2 * STRIDE, count),
            z.share, target, count,
        )
    else:
        values = blend(values + z.before, y, target, count)
        if values != target:
            memcpy(target, values, count * sizeof(float))
    target[count] = target[count - 1]
    for left in range(halvings, 0, -1):
        values, target = target, out if left % 2 else scratch
        kernels.double_row(values, target, ((length - 1) >> left) + 1)


cdef void read_inputs(
    const Inputs *inputs, Py_ssize_t row, Py_ssize_t start, Py_ssize_t length, float *runs,
    float *scratch,
) noexcept nogil:
    """Interpolate the inputs along part of a row, but for its ends where the verdict is sure."""
    cdef Py_ssize_t k, first, depth = row // inputs.shape[1], height = row % inputs.shape[1]
    cdef cf_stretch needed = cf_stretch(0, length)
    if inputs.verdict >= 0:
        verdicts = runs + inputs.verdict * STRIDE
        read_run(&inputs.planes[inputs.verdict], depth, height, start, length, verdicts, scratch)
        needed = kernels.find_doubt(verdicts, length)
        if needed.first >= needed.stop:
            return
    for k in range(inputs.count):
        if k != inputs.verdict:
            first = needed.first >> inputs.planes[k].halvings[2] << inputs.planes[k].halvings[2]
            read_run(
                &inputs.planes[k], depth, height, start + first, needed.stop - first,
                runs + k * STRIDE + first, scratch,
            )


cdef bint evaluate_rows(
    const Inputs *inputs, const float *networks, Py_ssize_t n_networks, float *out,
    Py_ssize_t first, Py_ssize_t stop,
) noexcept nogil:
    """Write the networks' mean output for a run of rows; false if memory ran out."""
    cdef char *memory = <char *>calloc((inputs.count + 5) * STRIDE, sizeof(float))
    if not memory:
        return False
    cdef float *outputs = <float *>(memory + (-<size_t>memory) % 64)
    cdef float *scratch = outputs + STRIDE
    cdef float *runs = scratch + 3 * STRIDE
    cdef Py_ssize_t width = inputs.shape[2], pixel = first * width, end = stop * width
    cdef Py_ssize_t start, length, filled = 0
    while pixel < end:
        start = pixel % width
        length = min(<Py_ssize_t>RUN, width - start)
        read_inputs(inputs, pixel // width, start, length, runs + filled, scratch)
        pixel, filled = pixel + length, filled + length
        if filled + width <= RUN and pixel < end:
            continue  # short rows share a run
        kernels.evaluate(
            networks, n_networks, inputs.count, runs, STRIDE,
            runs + inputs.verdict * STRIDE if inputs.verdict >= 0 else NULL, outputs, filled,
        )
        memcpy(out + pixel - filled, outputs, filled * sizeof(float))
        filled = 0
    free(memory)
    return True


cdef int check_networks(const float[:, :, ::1] networks, Py_ssize_t n_inputs) except -1:
    if not networks.shape[0] or (
        (networks.shape[1], networks.shape[2]) != (FIXED_ROWS + n_inputs, UNITS)
    ):
        raise ValueError("the model's networks do not match its features")
    return 0


cdef void evaluate_table(
    const float[:, :, ::1] networks, const float *inputs, Py_ssize_t length, float *out
) noexcept nogil:
    """The mean output for each column of the inputs, whose length is whole groups of pixels."""
    cdef Py_ssize_t n_inputs = networks.shape[1] - fixed_rows
    kernels.evaluate(
        &networks[0, 0, 0], networks.shape[0], n_inputs, inputs, length, NULL, out, length
    )


def train(
    float[:, ::1] network, const float[:, ::1] samples, const float[::1] targets,
    const float[::1] weights, const Py_ssize_t[::1] starts, const float[::1] rates, float decay,
):
    """Take one step of Adam for each rate, on the batch of samples at that step's start."""
    cdef Py_ssize_t step, at, n_inputs = samples.shape[1], size = network.shape[0] * CF_UNITS
    cdef float[:, ::1] state = np.zeros((3, size), np.float32)
    if not (
        n_inputs % CF_INPUT_MULTIPLE == 0
        and network.shape[0] == FIXED_ROWS + n_inputs and network.shape[1] == CF_UNITS
        and samples.shape[0] == targets.shape[0] == weights.shape[0]
        and starts.shape[0] == rates.shape[0]
        and 0 <= np.min(starts) and np.max(starts) + CF_BATCH <= samples.shape[0]
    ):
        raise ValueError("the network, the samples and the schedule do not match")
    with nogil:
        for step in range(rates.shape[0]):
            at = starts[step]
            kernels.gradient(
                &network[0, 0], n_inputs, &samples[at, 0], &targets[at], &weights[at], &state[0, 0]
            )
            kernels.adam_step(
                &network[0, 0], &state[0, 0], &state[1, 0], &state[2, 0], size, rates[step], decay
            )
