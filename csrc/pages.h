/* Memory straight from the system, of which any stretch of whole grains can be given back. */
#ifndef CF_PAGES_H
#define CF_PAGES_H

#include <stddef.h>
#include <stdint.h>

enum { CF_GRAIN = 1 << 16 /* bytes; a multiple of any page */, CF_HUGE_PAGE = 1 << 21 };

typedef struct {
    char *start;
    size_t size;
} cf_pages;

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

/* The whole huge pages among these. */
static inline cf_pages cf_huge_part(cf_pages all)
{
    const size_t before = -(uintptr_t)all.start % CF_HUGE_PAGE;
    if (all.size < before)
        return (cf_pages){all.start, 0};
    return (cf_pages){all.start + before, (all.size - before) / CF_HUGE_PAGE * CF_HUGE_PAGE};
}

/* Gives up `old`, but first moves its huge pages to the front of `*room`, which shrinks by them.
 * They need no clearing. Each moves alone, since Linux moves only what lies in one mapping.
 *
 * False if a move failed. Any thread may then have mapped the page just before `*room`. */
static inline int cf_recycle(cf_pages old, cf_pages *room)
{
    const cf_pages huge = cf_huge_part(old);
    char *next = huge.start;
    int ok = 1;
#ifdef MREMAP_FIXED
    static int may_move = 1;
    while (may_move && next < huge.start + huge.size && room->size >= CF_HUGE_PAGE) {
        const int flags = MREMAP_MAYMOVE | MREMAP_FIXED;
        may_move = ok = mremap(next, CF_HUGE_PAGE, CF_HUGE_PAGE, flags, room->start) != MAP_FAILED;
        next += ok * CF_HUGE_PAGE;
        *room = (cf_pages){room->start + CF_HUGE_PAGE, room->size - CF_HUGE_PAGE};
    }
#endif
    /* Where pages have left is no longer ours. */
    cf_unmap(old.start, huge.start - old.start);
    cf_unmap(next, old.start + old.size - next);
    return ok;
}

/* False if holding unused pages could make another allocation fail, as under `ulimit -v`. */
static inline int cf_may_hold(void)
{
    struct rlimit addresses, data;
    return !getrlimit(RLIMIT_AS, &addresses) && addresses.rlim_cur == RLIM_INFINITY &&
           !getrlimit(RLIMIT_DATA, &data) && data.rlim_cur == RLIM_INFINITY;
}

/* Lets the system take these pages if it runs short, until they are next written. */
static inline void cf_offer(cf_pages all)
{
#ifdef MADV_FREE
    const cf_pages huge = cf_huge_part(all); /* part of a huge page would split it */
    madvise(huge.start, huge.size, MADV_FREE);
#endif
}

#else

static inline char *cf_map(size_t size) { return NULL; }
static inline void cf_unmap(char *start, size_t size) {}
static inline int cf_recycle(cf_pages old, cf_pages *room) { return 1; }
static inline int cf_may_hold(void) { return 0; }
static inline void cf_offer(cf_pages all) {}

#endif
#endif
