/* Runs the solver's kernels on the last rows of an image of argv[1] rows, and prints the field.
 * The arrays are reserved but never touched elsewhere, so 2^28 rows need almost no memory. */
#define CF_ISA baseline
#include "primal_dual.c"

#include <stdio.h>
#include <sys/mman.h>

enum { WIDTH = 20, ROWS = 8 };

static void *reserve(size_t n_bytes)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *memory = mmap(NULL, n_bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (memory == MAP_FAILED) {
        perror("mmap");
        exit(1);
    }
    return memory;
}

static void apply_to_row(cf_kernel kernel, const cf_grid *grid, ptrdiff_t row)
{
    kernel(grid, row * grid->row_size, (row + 1) * grid->row_size, (cf_floats){0});
}

static void apply(cf_kernel kernel, const cf_grid *grid)
{
    for (ptrdiff_t row = grid->size[1] - ROWS + 1; row <= grid->size[1]; row++)
        apply_to_row(kernel, grid, row);
}

int main(int argc, char **argv)
{
    const ptrdiff_t height = atol(argv[argc - 1]), stride = 2 * CF_RUN, n = (height + 2) * stride;
    float *cost = reserve(4 * n), *field = reserve(4 * n);
    uint8_t *valid = reserve(n);
    float row_ends[2 * CF_RUN] = {[CF_RUN] = NAN};
    const cf_grid grid = {
        .ndim = 2, .size = {WIDTH, height, 1}, .stride = {1, stride, stride * height},
        .row_axis = 1, .row_stride = stride, .plane_stride = stride * height, .row_ends = row_ends,
        .row_size = stride, .block_size = stride, .origin = stride, .n_pixels = n,
        .slope = {1, 1, 1}, .cost_scale = 1, .sigma = 1,
        .arrays = {.cost = cost, .valid = valid, .field = field, .mask = reserve(n)},
        .state = reserve(12 * n), .extrapolated = reserve(4 * n), .cost = reserve(4 * n),
        .inside = reserve(n), .unsettled = reserve(n), .active = reserve(n), .changed = reserve(n),
        .ends_row = reserve(n), .gap = reserve(n), .perimeter = reserve(n), .listed = reserve(n),
        .blocks = reserve((height + 2) * sizeof(cf_block)),
    };
    const ptrdiff_t first = (height - ROWS) * WIDTH, end = height * WIDTH;
    for (ptrdiff_t i = first; i < end; i++) {
        cost[i] = (rand() % 200 - 100) / 50.0f;
        valid[i] = 1;
    }
    apply_to_row(load, &grid, height - ROWS);
    apply_to_row(load, &grid, height + 1);
    apply(load, &grid);
    apply(measure, &grid);
    apply(activate, &grid);
    for (int step = 0; step < 3; step++) {
        apply(descend, &grid);
        apply(ascend, &grid);
    }
    apply(measure, &grid);
    apply(store, &grid);
    for (ptrdiff_t i = first; i < end; i++)
        printf("%a ", field[i]);
    printf("%a %a\n", grid.blocks[height].gap, grid.blocks[height].data);
}
