/* The core's parallel loop.
 *
 * Cython's `prange` cannot place its threads. In a nogil function under the stable ABI it also
 * takes the GIL to find out whether it has it, and so waits for every other Python thread.
 */
#ifndef CF_PARALLEL_H
#define CF_PARALLEL_H

#include <stddef.h>

#include "placement.h"

#ifdef _OPENMP
#include <omp.h>
#define CF_THREAD omp_get_thread_num()
#define CF_TEAM omp_get_num_threads()
#else
#define CF_THREAD 0
#define CF_TEAM 1
#endif

enum { CF_MOST_THREADS = 256, CF_MOST_GRAINS = 256 /* for each thread */ };

/* Does the items from `first` up to `stop`. `thread` is below the number of threads asked for. */
typedef ptrdiff_t (*cf_task)(void *job, ptrdiff_t first, ptrdiff_t stop, int thread);

typedef struct {
    ptrdiff_t first, stop;
} cf_span;

/* Takes from the front of a thread's own share, or else from the back of the largest. A thread thus
 * returns to the same items in each loop, which are still in its cache. What it takes shrinks with
 * what is left, so that the threads finish together. The span is empty once all are. */
static inline cf_span cf_claim(cf_span *shares, int n_threads, int thread)
{
    cf_span *own = &shares[thread], *largest = own;
    if (own->first < own->stop) {
        const ptrdiff_t first = own->first;
        own->first += (own->stop - first + 3) / 4;
        return (cf_span){first, own->first};
    }
    for (int other = 0; other < n_threads; other++)
        if (shares[other].stop - shares[other].first > largest->stop - largest->first)
            largest = &shares[other];
    const ptrdiff_t stop = largest->stop;
    largest->stop -= (stop - largest->first + 3) / 4;
    return (cf_span){largest->stop, stop};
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
    ptrdiff_t grains_each = most_runs / n_threads;
    grains_each = grains_each < CF_MOST_GRAINS ? grains_each : CF_MOST_GRAINS;
    const ptrdiff_t n_grains = grains_each * n_threads;
    cf_span shares[CF_MOST_THREADS];
    for (int thread = 0; thread < n_threads; thread++)
        shares[thread] = (cf_span){grains_each * thread, grains_each * (thread + 1)};
    const int callers_core = cf_core();
    int n_arrived = 0;
    ptrdiff_t total = 0;
#pragma omp parallel num_threads(n_threads) reduction(+ : total)
    for (int thread = CF_THREAD, is_new = 1;; is_new = 0) {
        if (is_new && thread > 0)
            cf_leave_core(callers_core);
        cf_span run;
        int any_late;
#pragma omp critical(cf_claim)
        {
            any_late = (n_arrived += is_new) < CF_TEAM;
            run = cf_claim(shares, n_threads, thread);
        }
        const int made_way = thread == 0 && !is_new && any_late && cf_make_way();
        if (run.first < run.stop)
            total += task(job, count * run.first / n_grains, count * run.stop / n_grains, thread);
        else if (!made_way)
            break;
    }
    return total;
}

#endif
