/* Keeps a loop's helpers off the core of the thread that called it.
 *
 * In a virtual machine an idle core looks taken, so Linux wakes a helper on the caller's core.
 * There each spins out its turn while it waits for the other, and a 1 ms job takes 10. So the
 * caller makes way for helpers that are late, and those move on.
 */
#ifndef CF_PLACEMENT_H
#define CF_PLACEMENT_H

#if defined(__linux__) && defined(_GNU_SOURCE)
#include <sched.h>

static inline int cf_core(void) { return sched_getcpu(); }
static inline int cf_make_way(void) { return sched_yield() == 0; }

/* The thread may run anywhere again afterwards. If it may run nowhere else, the move fails. */
static inline void cf_leave_core(int core)
{
    cpu_set_t allowed, others;
    if (core < 0 || cf_core() != core || sched_getaffinity(0, sizeof allowed, &allowed))
        return;
    others = allowed;
    CPU_CLR(core, &others);
    if (!sched_setaffinity(0, sizeof others, &others))
        sched_setaffinity(0, sizeof allowed, &allowed);
}

#else

static inline int cf_core(void) { return -1; }
static inline int cf_make_way(void) { return 0; }
static inline void cf_leave_core(int core) { (void)core; }

#endif
#endif
