/* Memory straight from the system, of which any stretch of whole grains can be given back. */
#ifndef CF_PAGES_H
#define CF_PAGES_H

#include <stddef.h>
#include <stdint.h>

enum { CF_GRAIN = 1 << 16 /* bytes; a multiple of any page */, CF_HUGE_PAGE = 1 << 21 };

/* AddressSanitizer guards only what malloc gives. */
#if (defined(__linux__) || defined(__APPLE__)) && !defined(__SANITIZE_ADDRESS__)
#include <sys/mman.h>
#include <sys/resource.h>

static inline void cf_unmap(char *start, size_t size)
{
    if (size)
        munmap(start, size);
}

/* NULL on failure. It starts on a huge page, since those are several times cheaper to touch. */
static inline char *cf_map(size_t size)
{
    const int access = PROT_READ | PROT_WRITE;
    char *wide = mmap(NULL, size + CF_HUGE_PAGE, access, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (wide == MAP_FAILED)
        return NULL;
    const size_t before = -(uintptr_t)wide % CF_HUGE_PAGE;
    cf_unmap(wide, before);
    cf_unmap(wide + before + size, CF_HUGE_PAGE - before);
#ifdef MADV_HUGEPAGE
    madvise(wide + before, size, MADV_HUGEPAGE);
#endif
    return wide + before;
}

/* False if holding unused pages could make another allocation fail, as under `ulimit -v`. */
static inline int cf_may_hold(void)
{
    struct rlimit addresses, data;
    return !getrlimit(RLIMIT_AS, &addresses) && addresses.rlim_cur == RLIM_INFINITY &&
           !getrlimit(RLIMIT_DATA, &data) && data.rlim_cur == RLIM_INFINITY;
}

/* Lets the system take these pages if it runs short, until they are next written. */
static inline void cf_offer(char *start, size_t size)
{
#ifdef MADV_FREE
    const size_t before = -(uintptr_t)start % CF_HUGE_PAGE; /* part of a huge page would split it */
    if (size >= before + CF_HUGE_PAGE)
        madvise(start + before, (size - before) / CF_HUGE_PAGE * CF_HUGE_PAGE, MADV_FREE);
#endif
}

#else

static inline char *cf_map(size_t size) { return NULL; }
static inline void cf_unmap(char *start, size_t size) {}
static inline int cf_may_hold(void) { return 0; }
static inline void cf_offer(char *start, size_t size) {}

#endif
#endif
