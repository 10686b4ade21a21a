/* A parallel loop for Cython's nogil functions.
 *
 * `prange` cannot be used in those. Under the stable ABI it takes the GIL to find out whether it
 * has it, and so waits for every other Python thread.
 */
#ifndef CF_PARALLEL_H
#define CF_PARALLEL_H

#include <stddef.h>

#ifdef _OPENMP
#include <omp.h>
#define CF_THREAD omp_get_thread_num()
#else
#define CF_THREAD 0
#endif

enum { CF_RUNS_PER_THREAD = 8 }; /* at most; several, to balance the load */

/* Does the items from `first` up to `stop`. `thread` is below the number of threads asked for. */
typedef ptrdiff_t (*cf_task)(void *job, ptrdiff_t first, ptrdiff_t stop, int thread);

/* Shares `count` items among threads, in runs of at least `least`. Returns the sum of the results. */
static inline ptrdiff_t cf_share(cf_task task, void *job, ptrdiff_t count, ptrdiff_t least,
                                 int n_threads)
{
    const ptrdiff_t most_runs = count / (least > 1 ? least : 1);
    if (n_threads > most_runs)
        n_threads = (int)most_runs;
    if (n_threads <= 1)
        return task(job, 0, count, 0);
    const ptrdiff_t enough = (ptrdiff_t)CF_RUNS_PER_THREAD * n_threads;
    const int n_runs = (int)(most_runs < enough ? most_runs : enough);
    ptrdiff_t total = 0;
    int run;
#pragma omp parallel for num_threads(n_threads) schedule(dynamic) reduction(+ : total)
    for (run = 0; run < n_runs; run++)
        total += task(job, count * run / n_runs, count * (run + 1) / n_runs, CF_THREAD);
    return total;
}

#endif
