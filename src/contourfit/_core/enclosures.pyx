"""Where the snake starts: the objects that a density's ridges enclose."""

from libc.stdint cimport int32_t

from contourfit._core.arena cimport Arena
from contourfit._core.borders cimport Regions, merge
from contourfit._core.flow cimport Map, find_basins, look_up
from contourfit._core.memory cimport empty
from contourfit._core.parallel cimport cf_share

import numpy as np

cdef enum:
    PIXELS_PER_THREAD = 1 << 14  # at least; enough to outweigh waking it
    SHADE_STEP = 3  # pixels between those that are read

# A region's place in the tree that spreads from the background.
cdef struct Node:
    bint reached
    int32_t parent, n_children
    int32_t number  # of its object, or 0
    Py_ssize_t on_frame, n_shades  # counts of pixels
    double shade  # their sum


cdef int32_t find_background(
    const int32_t *basins, Map density, Regions regions, int32_t count, Node *nodes
) noexcept nogil:
    """The region with the most contact with the frame."""
    cdef Py_ssize_t width = density.width, i
    cdef int32_t region, best = 0
    for i in range(width):
        nodes[regions.roots[basins[i]]].on_frame += 1
        nodes[regions.roots[basins[(density.height - 1) * width + i]]].on_frame += 1
    for i in range(density.height):
        nodes[regions.roots[basins[i * width]]].on_frame += 1
        nodes[regions.roots[basins[i * width + width - 1]]].on_frame += 1
    for region in range(count):
        if nodes[region].on_frame > nodes[best].on_frame:
            best = region
    return best


cdef int32_t spread(Regions regions, Node *nodes, int32_t *order) noexcept nogil:
    """List the regions breadth first from `order[0]`, and count them."""
    cdef int32_t region, other, i, done = 0, count = 1
    nodes[order[0]].reached = True
    while done < count:
        region, done = order[done], done + 1
        for i in range(regions.starts[region], regions.starts[region + 1]):
            other = regions.neighbours[i]
            if not nodes[other].reached:
                nodes[other].reached, nodes[other].parent = True, region
                nodes[region].n_children += 1
                order[count], count = other, count + 1
    return count


cdef void add_shades(const int32_t *basins, Map shade, Regions regions, Node *nodes) noexcept nogil:
    cdef Py_ssize_t row, col, i
    for row in range((shade.height - 1) // SHADE_STEP + 1):
        for col in range((shade.width - 1) // SHADE_STEP + 1):
            i = SHADE_STEP * (row * shade.width + col)
            nodes[regions.roots[basins[i]]].shade += shade.values[i]
            nodes[regions.roots[basins[i]]].n_shades += 1


cdef inline double rise(const Node *nodes, int32_t region) noexcept nogil:
    """How much brighter a region is than its parent."""
    cdef Node own = nodes[region], parent = nodes[own.parent]
    return own.shade / max(own.n_shades, 1) - parent.shade / max(parent.n_shades, 1)


cdef int32_t *number_basins(
    const int32_t *basins, int32_t count, Map shade, Regions regions, bint holes, Arena arena
) except NULL nogil:
    """Each basin's object, or 0. The shade may have no values."""
    cdef Node *nodes = <Node *>arena.zeros(count, sizeof(Node))
    cdef int32_t *order = <int32_t *>arena.take(count, sizeof(int32_t))
    cdef int32_t i, region, parent, last = 0
    cdef bint nested, shaded = False
    order[0] = find_background(basins, shade, regions, count, nodes)
    for i in range(1, spread(regions, nodes, order)):
        region, parent = order[i], nodes[order[i]].parent
        nested = regions.starts[region + 1] - regions.starts[region] == nodes[region].n_children + 1
        if not (nested and nodes[parent].number):
            last += 1
            nodes[region].number = last
            continue
        if holes and shade.values and not shaded:
            add_shades(basins, shade, regions, nodes)
            shaded = True
        if not holes or shaded and not rise(nodes, region) * rise(nodes, parent) < 0:
            nodes[region].number = nodes[parent].number
    for i in range(count):
        order[i] = nodes[regions.roots[i]].number
    return order


cdef struct Numbering:
    int32_t *labels  # basins at first
    const int32_t *numbers


cdef Py_ssize_t number_pixels(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Numbering *job = <Numbering *>context
    look_up(job.labels + first, stop - first, job.numbers)
    return 0


def find(
    const float[:, ::1] density, float floor, bint holes, const float[:, ::1] shade, bint apart,
    int n_threads,
):
    """Label the objects whose outlines lie, on the whole, above the density's `floor`.

    This is greedy ascent on the paper's (6), less the floor. A gap survives as a small part of a
    strong border, while the mouth of a concavity, which nothing supports, opens.

    A region inside one object is a hole, unless `holes` is false or the image's `shade` steps the
    same way into the region as into the object. Objects that are not to be `apart` are all 1.
    """
    cdef Py_ssize_t height = density.shape[0], width = density.shape[1], i
    if not 0 < height * width < 2**31 - 2 * width:
        raise ValueError("an edge map must have fewer than 2**31 pixels")
    cdef Map ridges = Map(&density[0, 0], height, width), shades = Map(NULL, height, width)
    if shade is not None:
        if (shade.shape[0], shade.shape[1]) != (height, width):
            raise ValueError("the shade and the density differ in shape")
        shades.values = &shade[0, 0]
    cdef int32_t[:, ::1] out = empty((height, width), np.int32)
    cdef int32_t *labels = &out[0, 0]
    cdef Arena arena = Arena()
    cdef Regions regions
    cdef Numbering job
    n_threads = max(1, min(n_threads, height * width // PIXELS_PER_THREAD))
    with nogil:
        count = find_basins(ridges, floor, labels, arena, n_threads)
        merge(labels, count, ridges, floor, &regions, arena, n_threads)
        numbers = number_basins(labels, count, shades, regions, holes, arena)
        for i in range(0 if apart else count):
            numbers[i] = numbers[i] > 0
        job = Numbering(labels, numbers)
        cf_share(number_pixels, &job, height * width, PIXELS_PER_THREAD, n_threads)
    return out.base
