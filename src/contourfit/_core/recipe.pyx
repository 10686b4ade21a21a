"""Runs the steps that `contourfit.images.recipe` records, without the GIL."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc

from contourfit._core.arena cimport Arena, start_of
from contourfit._core.filters cimport Axis, cf_reduction, filter_rows
from contourfit._core.memory cimport empty
from contourfit._core.network cimport (
    MAX_HALVINGS, Inputs, Plane, check_networks, evaluate_rows, read_pixel
)
from contourfit._core.parallel cimport cf_share
from contourfit._core.raising cimport check_signals

import numpy as np

cdef extern from "recipe.h" nogil:
    ctypedef enum cf_formula:
        CF_DISTANCE, CF_HYPOTENUSE, CF_PRODUCT, CF_RATIO, CF_PROBABILITY, CF_COMPLEMENT
    ctypedef struct cf_recipe:
        void (*apply)(cf_formula, const float *, const float *, float *, Py_ssize_t) noexcept nogil
        void (*mix)(
            const float *, Py_ssize_t, Py_ssize_t, const float *, const float *, float *, Py_ssize_t
        ) noexcept nogil
    const cf_recipe *cf_recipe_select()

cdef const cf_recipe *kernels = cf_recipe_select()

cdef enum Kind:
    MIX_STEP, POSITION_STEP, FILTER_STEP, FORMULA_STEP, NETWORK_STEP

cdef enum:
    MAX_SOURCES = 128
    MAX_SLOTS = 256
    MAX_TAPS = 5
    MAX_STAGES = 4
    PIXELS_PER_THREAD = 1 << 15  # of a filter; below this a thread costs more than it saves
    SMALLEST_SHARED = 1 << 15  # pixels of an image; a smaller one is done before a thread wakes
    NETWORK_EFFORT = 16  # a network's pixel, counted in a filter's
    PIXELS_BETWEEN_SIGNALS = 1 << 20

MIX, POSITION, FILTER, FORMULA, NETWORK = (
    MIX_STEP, POSITION_STEP, FILTER_STEP, FORMULA_STEP, NETWORK_STEP
)
DISTANCE, HYPOTENUSE, PRODUCT, RATIO, PROBABILITY, COMPLEMENT = (
    CF_DISTANCE, CF_HYPOTENUSE, CF_PRODUCT, CF_RATIO, CF_PROBABILITY, CF_COMPLEMENT
)

cdef struct Step:
    Kind kind
    int variant  # the component, axis, reduction, formula, or input that is a first verdict
    int stage  # how many networks come before it
    int target, n_sources  # a slot, and how many slots it reads
    int sources[MAX_SOURCES]
    int n_taps[3]
    float taps[3][MAX_TAPS]

# What a run's steps read besides their slots.
cdef struct Context:
    const float *channels
    Py_ssize_t n_channels
    float *offsets
    float *gains  # a row per component
    float frame[3][2]  # each axis's first position, and the step between its pixels
    const float *networks[MAX_STAGES]
    Py_ssize_t n_networks[MAX_STAGES]


@cython.final
cdef class Program:
    """Steps over slots: arrays that each hold one plane at a time. The last step is a network."""

    cdef Step *steps
    cdef Py_ssize_t n_steps, n_slots, n_components
    cdef list network_steps
    cdef int slot_halvings[MAX_SLOTS][3]

    def __cinit__(self, steps, slot_halvings):
        cdef Step *step
        self.n_steps, self.n_slots = len(steps), len(slot_halvings)
        if (
            self.n_slots > MAX_SLOTS or np.max(slot_halvings) > MAX_HALVINGS
            or any([len(sources) > MAX_SOURCES for _, _, _, sources, _ in steps])
        ):
            raise ValueError("the recipe needs too many planes, or too coarse ones")
        self.network_steps = []
        for slot, halvings in enumerate(slot_halvings):
            self.slot_halvings[slot] = halvings
        self.steps = <Step *>PyMem_Malloc(self.n_steps * sizeof(Step))
        if not self.steps:
            raise MemoryError
        for index, (kind, variant, target, sources, taps) in enumerate(steps):
            step = &self.steps[index]
            step.kind, step.variant, step.target = kind, variant, target
            step.n_sources, step.stage = len(sources), len(self.network_steps)
            if kind == NETWORK:
                self.network_steps.append(index)
            for k, source in enumerate(sources):
                step.sources[k] = source
            for axis, axis_taps in enumerate(taps):
                step.n_taps[axis] = len(axis_taps)
                step.taps[axis] = [*axis_taps, *[0] * (MAX_TAPS - len(axis_taps))]
            if step.kind == MIX_STEP:
                self.n_components = max(self.n_components, step.variant + 1)

    def __dealloc__(self):
        PyMem_Free(self.steps)

    def run(
        self, const float[:, :, :, ::1] channels, offsets, const double[:, :] components,
        double gain, origin, whole_shape, stages, const Py_ssize_t[::1] pixels, int n_threads,
    ):
        """Run with one array of networks for each stage, and return the last stage's plane.

        The components mix the channels, once those are less their offsets and over the gain.
        Positions are shares of a whole image, in which this one starts at `origin`.
        Given fewer stages, return the next one's inputs at `pixels`, one row each.
        """
        cdef Plane slots[MAX_SLOTS]
        cdef const float[:, :, ::1] networks
        cdef Context context
        cdef Py_ssize_t n_channels = channels.shape[0], k
        if (len(offsets), components.shape[1], components.shape[0]) != (
            n_channels, n_channels, self.n_components
        ):
            raise ValueError("the model does not match the image's channels")
        cdef Arena arena = Arena()
        context.channels, context.n_channels = &channels[0, 0, 0, 0], n_channels
        context.offsets = <float *>arena.take(n_channels, sizeof(float))
        context.gains = <float *>arena.take(self.n_components * n_channels, sizeof(float))
        for k in range(n_channels):
            context.offsets[k] = offsets[k]
        for k in range(self.n_components * n_channels):
            context.gains[k] = components[k // n_channels, k % n_channels] / gain
        for k in range(3):
            context.frame[k][0] = (<double>origin[k] + 0.5) / <double>whole_shape[k]
            context.frame[k][1] = 1 / <double>whole_shape[k]
        if len(stages) > min(len(self.network_steps), MAX_STAGES):
            raise ValueError("the model has more networks than its recipe")
        for stage, networks in enumerate(stages):
            check_networks(networks, self.steps[self.network_steps[stage]].n_sources)
            context.networks[stage] = &networks[0, 0, 0]
            context.n_networks[stage] = networks.shape[0]
        cdef Py_ssize_t[3] shape = [channels.shape[1], channels.shape[2], channels.shape[3]]
        if shape[0] * shape[1] * shape[2] < SMALLEST_SHARED:
            n_threads = 1
        if len(stages) < len(self.network_steps):
            self.allocate(shape, slots, NULL, arena)
            stop = self.network_steps[len(stages)]
            self.run_steps(stop, slots, &context, n_threads)
            return read_pixels(&self.steps[stop], slots, shape, pixels)
        result = empty(tuple(shape), np.float32)
        self.allocate(shape, slots, <float *>start_of(result), arena)
        self.run_steps(self.n_steps, slots, &context, n_threads)
        return result

    cdef allocate(self, const Py_ssize_t *shape, Plane *slots, float *out, Arena arena):
        """Point the slots into one block; but the last step's at `out`, unless that is NULL."""
        cdef Py_ssize_t slot, axis, total = 0
        cdef Py_ssize_t given = self.steps[self.n_steps - 1].target if out else -1
        for slot in range(self.n_slots):
            for axis in range(3):
                slots[slot].halvings[axis] = self.slot_halvings[slot][axis]
                slots[slot].shape[axis] = shape[axis]
                for _ in range(slots[slot].halvings[axis]):
                    slots[slot].shape[axis] = slots[slot].shape[axis] // 2 + 1
            total += n_pixels(&slots[slot]) * (slot != given)
        cdef float *memory = <float *>arena.take(total, sizeof(float))
        for slot in range(self.n_slots):
            total -= n_pixels(&slots[slot]) * (slot != given)
            slots[slot].values = out if slot == given else memory + total

    cdef int run_steps(
        self, Py_ssize_t stop, Plane *slots, const Context *context, int n_threads
    ) except -1:
        cdef Plane *target
        cdef Py_ssize_t index, row, end, n_rows, unchecked = 0
        cdef Py_ssize_t between_signals = <Py_ssize_t>n_threads * PIXELS_BETWEEN_SIGNALS
        with nogil:
            for index in range(stop):
                target = &slots[self.steps[index].target]
                row, n_rows = 0, target.shape[0] * target.shape[1]
                while row < n_rows:
                    end = min(n_rows, row + between_signals // target.shape[2] + 1)
                    if not share_rows(&self.steps[index], slots, context, row, end, n_threads):
                        raise MemoryError
                    row, unchecked = end, unchecked + (end - row) * target.shape[2]
                    if unchecked > 2 * between_signals:
                        unchecked = 0
                        check_signals()
        return 0


cdef inline Py_ssize_t n_pixels(const Plane *plane) noexcept nogil:
    return plane.shape[0] * plane.shape[1] * plane.shape[2]


cdef Inputs network_inputs(
    const Step *step, const Plane *slots, const int *halvings, const Py_ssize_t *shape,
    Plane *planes,
) noexcept nogil:
    """A step's sources as seen from a grid that is itself halved so often."""
    cdef Inputs inputs
    inputs.planes, inputs.count, inputs.verdict = planes, step.n_sources, step.variant
    for axis in range(3):
        inputs.shape[axis] = shape[axis]
    for k in range(step.n_sources):
        planes[k] = slots[step.sources[k]]
        for axis in range(3):
            planes[k].halvings[axis] -= halvings[axis]
    return inputs


cdef read_pixels(
    const Step *step, const Plane *slots, const Py_ssize_t *shape, const Py_ssize_t[::1] pixels
):
    cdef Plane planes[MAX_SOURCES]
    cdef Inputs inputs = network_inputs(step, slots, [0, 0, 0], shape, planes)
    if pixels is None:
        raise ValueError("the model has fewer networks than its recipe")
    if not 0 <= np.min(pixels) <= np.max(pixels) < shape[0] * shape[1] * shape[2]:
        raise IndexError("a pixel lies outside the image")
    result = np.empty((pixels.shape[0], inputs.count), np.float32)
    cdef float[:, ::1] out = result
    cdef Py_ssize_t i
    with nogil:
        for i in range(pixels.shape[0]):
            read_pixel(&inputs, pixels[i], &out[i, 0])
    return result


cdef struct Rows:  # of a step's output, from `top` on
    const Step *step
    const Plane *slots
    const Context *context
    Py_ssize_t top


cdef Py_ssize_t run_part(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Rows *job = <Rows *>context
    return not run_rows(job.step, job.slots, job.context, job.top + first, job.top + stop)


cdef bint share_rows(
    const Step *step, const Plane *slots, const Context *context, Py_ssize_t first,
    Py_ssize_t stop, int n_threads,
) noexcept nogil:
    cdef Rows job = Rows(step, slots, context, first)
    cdef Py_ssize_t effort = NETWORK_EFFORT if step.kind == NETWORK_STEP else 1
    cdef Py_ssize_t least = PIXELS_PER_THREAD // (effort * slots[step.target].shape[2])
    return not cf_share(run_part, &job, stop - first, least, n_threads)


cdef bint run_rows(
    const Step *step, const Plane *slots, const Context *context, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Write a run of the step's output rows; false if memory ran out."""
    cdef const Plane *target = &slots[step.target]
    cdef const Plane *source
    cdef float *out = <float *>target.values
    cdef Py_ssize_t row, width = target.shape[2]
    cdef Plane planes[MAX_SOURCES]
    cdef Inputs inputs
    cdef Axis axes[3]
    if step.kind == NETWORK_STEP:
        inputs = network_inputs(step, slots, target.halvings, target.shape, planes)
        return evaluate_rows(
            &inputs, context.networks[step.stage], context.n_networks[step.stage], out, first, stop
        )
    if step.kind == FILTER_STEP:
        source = &slots[step.sources[0]]
        for axis in range(3):
            axes[axis] = Axis(
                source.shape[axis], target.shape[axis],
                1 + target.halvings[axis] - source.halvings[axis],
                step.n_taps[axis], &step.taps[axis][0],
            )
        return filter_rows(
            source.values, out + first * width, axes, <cf_reduction>step.variant, first, stop
        )
    if step.kind == FORMULA_STEP:
        kernels.apply(
            <cf_formula>step.variant, slots[step.sources[0]].values + first * width,
            slots[step.sources[step.n_sources - 1]].values + first * width, out + first * width,
            (stop - first) * width,
        )
    elif step.kind == MIX_STEP:
        for row in range(first, stop):
            kernels.mix(
                context.channels + row * width, context.n_channels, n_pixels(target),
                context.offsets, context.gains + step.variant * context.n_channels,
                out + row * width, width,
            )
    else:
        for row in range(first, stop):
            write_positions(target, step.variant, context.frame[step.variant], row)
    return True


cdef void write_positions(
    const Plane *target, int axis, const float *frame, Py_ssize_t row
) noexcept nogil:
    cdef float *out = <float *>target.values + row * target.shape[2]
    cdef Py_ssize_t[3] index = [row // target.shape[1], row % target.shape[1], 0]
    for column in range(target.shape[2]):
        index[2] = column
        out[column] = frame[0] + frame[1] * (index[axis] << target.halvings[axis])
