"""Greedy merging of basins across their least supported borders, in near-linear time."""

from libc.stdint cimport INT32_MAX, int64_t, uint64_t
from libc.string cimport memcmp, memset

from contourfit._core.curves cimport clip
from contourfit._core.parallel cimport cf_share
from contourfit._core.raising cimport check_signals, refuse

cdef enum:
    UNIT = 256  # scores are whole multiples of 1 / UNIT, so the order of a sum does not matter
    LEAST_SCORE = 3 * UNIT  # of a border that stays: about seven pixels of unbroken edge
    N_BUCKETS = 4096  # the queue tells apart scores down to -N_BUCKETS / 16
    OPEN_END = 60  # the cost of a border that meets the frame away from any edge
    MOST_DEFICIT = 1000  # of one crack, so that no floor can overflow a score
    NONE = -1
    SCATTER = 256  # slots over which the pairs of basins with one sum are spread
    BAND_PIXELS = 1 << 15  # whose borders one thread lists at a time
    BANDS_PER_THREAD = 2  # in each round
    ROUNDS_BETWEEN_SIGNALS = 16
    RECENT = 512  # slots for the pairs of basins last seen in a band
    MERGES_BETWEEN_SIGNALS = 1 << 16

cdef float TRACE = 0.02  # the density three pixels beyond the end of an edge


# The graph ----------------------------------------------------------------------------------------

cdef struct Border:
    int32_t sides[2]
    int32_t next_of_side[2]  # each basin's borders form a list, of 2 * border + side
    int32_t next_in_slot
    int32_t bucket, previous_queued, next_queued  # bucket 0 means that it is not queued
    int64_t score

# Basins and their borders, with a hash table of pairs and a queue of the weak borders.
cdef struct Graph:
    Border *borders
    int32_t *slots
    int32_t *lists
    int32_t *degrees
    int32_t *parents
    int32_t *buckets
    int32_t n_basins, n_borders, capacity, worst
    uint64_t n_slots


cdef int32_t *nones(Py_ssize_t count, Arena arena) except NULL nogil:
    return <int32_t *>memset(arena.take(count, sizeof(int32_t)), NONE, count * sizeof(int32_t))


cdef int start_graph(Graph *graph, int32_t n_basins, Arena arena) except -1 nogil:
    cdef int32_t basin
    if n_basins > INT32_MAX // 12:
        refuse("the edge map has too many separate regions")
    # Basins are 8-connected, so their graph is nearly planar: three borders for each.
    graph.n_basins, graph.capacity = n_basins, 6 * n_basins
    graph.n_borders, graph.worst, graph.n_slots = 0, 0, 1
    while graph.n_slots <= 3 * <uint64_t>n_basins:
        graph.n_slots *= 2
    graph.borders = <Border *>arena.take(graph.capacity, sizeof(Border))
    graph.slots, graph.lists = nones(graph.n_slots, arena), nones(n_basins, arena)
    graph.buckets, graph.parents = nones(N_BUCKETS, arena), nones(n_basins, arena)
    graph.degrees = <int32_t *>arena.zeros(n_basins, sizeof(int32_t))
    for basin in range(n_basins):
        graph.parents[basin] = basin
    return 0


cdef inline uint64_t pair_key(int32_t a, int32_t b) noexcept nogil:
    return (min(a, b) * <uint64_t>2654435761U + max(a, b)) * 2246822519U >> 20


cdef inline bint is_pair(const int32_t *sides, int32_t a, int32_t b) noexcept nogil:
    return sides[0] + <int64_t>sides[1] == a + <int64_t>b and (sides[0] == a or sides[0] == b)


cdef inline int32_t *locate(Graph *graph, int32_t a, int32_t b) noexcept nogil:
    """The link that holds the border of two basins, or that would hold it.

    Basins that lie near each other have near numbers, so a hash around those stays in the cache.
    """
    cdef uint64_t slot = 2 * (<uint64_t>a + b) + pair_key(a, b) % SCATTER
    cdef int32_t *link = &graph.slots[slot & (graph.n_slots - 1)]
    while link[0] != NONE and not is_pair(graph.borders[link[0]].sides, a, b):
        link = &graph.borders[link[0]].next_in_slot
    return link


cdef inline void attach(Graph *graph, int32_t index, int side, int32_t basin) noexcept nogil:
    graph.borders[index].sides[side] = basin
    graph.borders[index].next_of_side[side] = graph.lists[basin]
    graph.lists[basin] = 2 * index + side
    graph.degrees[basin] += 1


cdef inline int add(Graph *graph, int32_t a, int32_t b, int64_t score) except -1 nogil:
    """Add to the score of a border."""
    cdef int32_t *link = locate(graph, a, b)
    cdef Border *border = &graph.borders[graph.n_borders]
    if link[0] == NONE:
        if graph.n_borders == graph.capacity:
            refuse("the basins are not connected")
        border.next_in_slot, border.bucket, border.score = NONE, 0, 0
        attach(graph, graph.n_borders, 0, a)
        attach(graph, graph.n_borders, 1, b)
        link[0] = graph.n_borders
        graph.n_borders += 1
    graph.borders[link[0]].score += score
    return 0


# Merging ------------------------------------------------------------------------------------------

cdef void rescore(Graph *graph, int32_t index, int64_t score) noexcept nogil:
    cdef Border *border = &graph.borders[index]
    if border.bucket:
        if border.next_queued != NONE:
            graph.borders[border.next_queued].previous_queued = border.previous_queued
        if border.previous_queued != NONE:
            graph.borders[border.previous_queued].next_queued = border.next_queued
        else:
            graph.buckets[border.bucket] = border.next_queued
    border.score = score
    score -= LEAST_SCORE
    border.bucket = min(1 - score * 16 // UNIT, N_BUCKETS - 1) if score < 0 else 0
    if border.bucket:
        border.previous_queued, border.next_queued = NONE, graph.buckets[border.bucket]
        if border.next_queued != NONE:
            graph.borders[border.next_queued].previous_queued = index
        graph.buckets[border.bucket] = index
        graph.worst = max(graph.worst, border.bucket)


cdef void absorb(Graph *graph, int32_t keeper, int32_t basin) noexcept nogil:
    """Hand a basin's borders to its neighbour. Those that vanish get NONE as their sides."""
    cdef int32_t entry = graph.lists[basin], index, side, other
    cdef Border *border
    cdef int32_t *link
    graph.parents[basin] = keeper
    while entry != NONE:
        index, side = entry // 2, entry % 2
        border = &graph.borders[index]
        entry, other = border.next_of_side[side], border.sides[1 - side]
        if other == NONE:
            continue
        locate(graph, basin, other)[0] = border.next_in_slot
        link = locate(graph, keeper, other)
        if other != keeper and link[0] == NONE:
            link[0], border.next_in_slot = index, NONE
            attach(graph, index, side, keeper)
            continue
        if other != keeper:
            rescore(graph, link[0], graph.borders[link[0]].score + border.score)
        rescore(graph, index, LEAST_SCORE)
        border.sides[0] = border.sides[1] = NONE


cdef int merge_all(Graph *graph) except -1 nogil:
    cdef int32_t index, a, b, n_merges = 0
    for index in range(graph.n_borders):
        rescore(graph, index, graph.borders[index].score)
    while graph.worst:
        index = graph.buckets[graph.worst]
        if index == NONE:
            graph.worst -= 1
            continue
        a, b = graph.borders[index].sides[0], graph.borders[index].sides[1]
        if graph.degrees[a] < graph.degrees[b]:
            a, b = b, a
        absorb(graph, a, b)
        n_merges += 1
        if n_merges % MERGES_BETWEEN_SIGNALS == 0:
            check_signals()
    for a in range(graph.n_basins):
        while graph.parents[a] != graph.parents[graph.parents[a]]:
            graph.parents[a] = graph.parents[graph.parents[a]]
    return 0


cdef int list_regions(const Graph *graph, Regions *regions, Arena arena) except -1 nogil:
    cdef int32_t *starts = <int32_t *>arena.zeros(graph.n_basins + 1, sizeof(int32_t))
    cdef int32_t *neighbours = <int32_t *>arena.take(2 * graph.n_borders, sizeof(int32_t))
    cdef int32_t basin, entry, count = 0
    for basin in range(graph.n_basins):
        entry = graph.lists[basin] if graph.parents[basin] == basin else NONE
        while entry != NONE:
            border = &graph.borders[entry // 2]
            if border.sides[0] != NONE:
                neighbours[count], count = border.sides[1 - entry % 2], count + 1
            entry = border.next_of_side[entry % 2]
        starts[basin + 1] = count
    regions[0] = Regions(graph.parents, starts, neighbours)
    return 0


# Finding the borders ------------------------------------------------------------------------------

cdef struct Stretch:  # of one border, within one band
    int32_t sides[2]
    int64_t score


cdef inline int64_t support(float first, float second, float floor, bint at_frame) noexcept nogil:
    """The outline of an object that the frame cuts must reach the frame."""
    if at_frame and max(first, second) < TRACE:
        return -OPEN_END * UNIT
    cdef float surplus = min(max(first, second), 1) - floor
    return <int64_t>(clip(surplus, -MOST_DEFICIT, MOST_DEFICIT) * UNIT)


cdef inline Py_ssize_t next_crack(
    const int32_t *first, const int32_t *second, Py_ssize_t i, Py_ssize_t n
) noexcept nogil:
    """The next place from i on where two rows differ, or n."""
    while i + 8 <= n and memcmp(first + i, second + i, 8 * sizeof(int32_t)) == 0:
        i += 8
    while i < n and first[i] == second[i]:
        i += 1
    return i


cdef inline Py_ssize_t extend(
    Stretch *stretches, Py_ssize_t count, int32_t *recent, int32_t a, int32_t b, int64_t score
) noexcept nogil:
    """Add a score to a recent stretch or to a new one, and return the new count."""
    cdef int32_t *slot = &recent[pair_key(a, b) % RECENT]
    if slot[0] != NONE and is_pair(stretches[slot[0]].sides, a, b):
        stretches[slot[0]].score += score
        return count
    stretches[count].sides[0], stretches[count].sides[1], stretches[count].score = a, b, score
    slot[0] = count
    return count + 1


cdef Py_ssize_t list_stretches(
    const int32_t *basins, Map density, float floor, Py_ssize_t first, Py_ssize_t stop, Stretch *out
) noexcept nogil:
    """Score the cracks to the right of and above each pixel in a band; at most two for each."""
    cdef Py_ssize_t width = density.width, row, col, count = 0
    cdef int32_t recent[RECENT]
    cdef int64_t score
    memset(recent, NONE, sizeof(recent))
    for row in range(first, stop):
        here, above = basins + row * width, basins + max(row - 1, 0) * width
        values = density.values + row * width
        col = next_crack(here, here + 1, 0, width - 1)
        while col < width - 1:
            score = support(values[col], values[col + 1], floor, not 0 < row < density.height - 1)
            count = extend(out, count, recent, here[col], here[col + 1], score)
            col = next_crack(here, here + 1, col + 1, width - 1)
        col = next_crack(here, above, 0, width)
        while col < width:
            score = support(values[col], values[col - width], floor, not 0 < col < width - 1)
            count = extend(out, count, recent, here[col], above[col], score)
            col = next_crack(here, above, col + 1, width)
    return count


cdef struct Round:  # of bands, from row `top` on
    const int32_t *basins
    Map density
    float floor
    Py_ssize_t top, rows, room  # the last two for each band
    Stretch *stretches
    Py_ssize_t *counts


cdef Py_ssize_t list_bands(
    void *context, Py_ssize_t first, Py_ssize_t stop, int thread
) noexcept nogil:
    cdef Round *job = <Round *>context
    cdef Py_ssize_t band, top
    for band in range(first, stop):
        top = job.top + band * job.rows
        job.counts[band] = list_stretches(
            job.basins, job.density, job.floor, top, min(top + job.rows, job.density.height),
            job.stretches + band * job.room,
        )
    return 0


cdef int merge(
    const int32_t *basins, int32_t n_basins, Map density, float floor, Regions *regions,
    Arena arena, int n_threads,
) except -1 nogil:
    """Merge across the border of lowest Σ (min(density, 1) - floor) until none is too weak."""
    cdef Graph graph
    start_graph(&graph, n_basins, arena)
    cdef Py_ssize_t rows = min(BAND_PIXELS // density.width + 1, density.height)
    cdef Py_ssize_t room = 2 * rows * density.width, band, i, n_rounds = 0
    cdef Py_ssize_t n_bands = min(BANDS_PER_THREAD * n_threads, (density.height - 1) // rows + 1)
    cdef Stretch *stretches = <Stretch *>arena.take(n_bands * room, sizeof(Stretch))
    cdef Py_ssize_t *counts = <Py_ssize_t *>arena.take(n_bands, sizeof(Py_ssize_t))
    cdef Round job = Round(basins, density, floor, 0, rows, room, stretches, counts)
    while job.top < density.height:
        cf_share(list_bands, &job, n_bands, 1, n_threads)
        for band in range(n_bands):
            for i in range(band * room, band * room + counts[band]):
                add(&graph, stretches[i].sides[0], stretches[i].sides[1], stretches[i].score)
        job.top, n_rounds = job.top + n_bands * rows, n_rounds + 1
        if n_rounds % ROUNDS_BETWEEN_SIGNALS == 0:
            check_signals()
    merge_all(&graph)
    return list_regions(&graph, regions, arena)
