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

enum { CF_MOST_THREADS = 256, CF_RUNS_PER_THREAD = 8 }; /* at most; several, to balance the load */

/* Does the items from `first` up to `stop`. `thread` is below the number of threads asked for. */
typedef ptrdiff_t (*cf_task)(void *job, ptrdiff_t first, ptrdiff_t stop, int thread);

typedef struct {
    int next, end;
} cf_runs;

/* A thread's own next run, or else the last of another's, or else -1. A thread thus returns to the
 * same items in each loop, which are still in its cache. That matters most where cores share none. */
static inline int cf_claim(cf_runs *shares, int n_threads, int thread)
{
    if (shares[thread].next < shares[thread].end)
        return shares[thread].next++;
    for (int step = 1; step < n_threads; step++) {
        cf_runs *other = &shares[(thread + step) % n_threads];
        if (other->next < other->end)
            return --other->end;
    }
    return -1;
}

/* Shares `count` items among threads, in runs of `least` or more. Returns the results' sum. */
static inline ptrdiff_t cf_share(cf_task task, void *job, ptrdiff_t count, ptrdiff_t least,
                                 int n_threads)
{
    const ptrdiff_t most_runs = count / (least > 1 ? least : 1);
    n_threads = n_threads < CF_MOST_THREADS ? n_threads : CF_MOST_THREADS;
    n_threads = n_threads < most_runs ? n_threads : (int)most_runs;
    if (n_threads <= 1)
        return task(job, 0, count, 0);
    const int enough = CF_RUNS_PER_THREAD * n_threads;
    const int n_runs = most_runs < enough ? (int)most_runs : enough;
    cf_runs shares[CF_MOST_THREADS];
    for (int thread = 0; thread < n_threads; thread++)
        shares[thread] = (cf_runs){n_runs * thread / n_threads, n_runs * (thread + 1) / n_threads};
    ptrdiff_t total = 0;
#pragma omp parallel num_threads(n_threads) reduction(+ : total)
    for (;;) {
        int run;
#pragma omp critical(cf_claim)
        run = cf_claim(shares, n_threads, CF_THREAD);
        if (run < 0)
            break;
        total += task(job, count * run / n_runs, count * (run + 1) / n_runs, CF_THREAD);
    }
    return total;
}

#endif
