/* Hands the GIL from thread to thread without sleeping. The build includes this in every module.
 *
 * A thread that finds the GIL taken sleeps, and waking it can take as long as a small image does.
 * So the end of each `with nogil` block first spins on a flag that the start of each clears. The
 * flag is only a hint: a thread that stays in Python costs another one short wait.
 */
#ifndef CF_GIL_H
#define CF_GIL_H

#include <Python.h>

#ifndef Py_GIL_DISABLED

#ifdef _MSC_VER
#include <intrin.h>
#define CF_TEST_AND_SET(flag) _InterlockedExchange(flag, 1)
#else
#define CF_TEST_AND_SET(flag) __atomic_exchange_n(flag, 1, __ATOMIC_RELAXED)
#endif

#if defined(_M_X64)
#define CF_PAUSE() _mm_pause()
#elif defined(__x86_64__)
#define CF_PAUSE() __builtin_ia32_pause()
#elif defined(__aarch64__)
#define CF_PAUSE() __asm__ volatile("isb")
#else
#define CF_PAUSE()
#endif

enum { CF_MOST_SPINS = 1 << 13 }; /* a few tenths of a millisecond at most */

static volatile long cf_own_flag, *cf_gil_taken = &cf_own_flag;
static int cf_has_looked;

/* One flag serves all modules, and each looks it up on its first release. */
static inline void cf_find_flag(void)
{
    volatile long *shared = PyCapsule_Import("contourfit._core.runtime.GIL_TAKEN", 0);
    if (shared)
        cf_gil_taken = shared;
    else
        PyErr_Clear(); /* the caller cannot raise, and only speed is at stake */
    cf_has_looked = 1;
}

static inline PyThreadState *cf_release_gil(void)
{
    if (!cf_has_looked)
        cf_find_flag();
    volatile long *taken = cf_gil_taken;
    PyThreadState *state = PyEval_SaveThread();
    *taken = 0;
    return state;
}

static inline void cf_await_gil(void)
{
    volatile long *taken = cf_gil_taken;
    for (int spins = 0; spins < CF_MOST_SPINS && (*taken || CF_TEST_AND_SET(taken)); spins++)
        CF_PAUSE();
}

static inline void cf_reclaim_gil(PyThreadState *state)
{
    cf_await_gil();
    PyEval_RestoreThread(state);
    *cf_gil_taken = 1;
}

#define PyEval_SaveThread cf_release_gil
#define PyEval_RestoreThread cf_reclaim_gil

#else

static inline void cf_await_gil(void) {}

#endif
#endif
