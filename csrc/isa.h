/* One kernel source, built once per instruction set and chosen by CPU.
 *
 * NAME.h declares a struct of function pointers, cf_NAME, and then CF_DECLARE_KERNELS(cf_NAME).
 * NAME.c fills it in:     CF_DEFINE_KERNELS(cf_NAME) = {first_kernel, second_kernel};
 * NAME.pyx calls cf_NAME_select() once, at import.
 */
#ifndef CF_ISA_H
#define CF_ISA_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef _MSC_VER
#include <intrin.h>
#define CF_INLINE static __forceinline
#else
#define CF_INLINE static inline __attribute__((always_inline))
#endif

/* Before a short loop: GCC would unroll it first, and then fail to vectorise it. */
#if defined(__GNUC__) && !defined(__clang__)
#define CF_KEEP_LOOP _Pragma("GCC unroll 1")
#else
#define CF_KEEP_LOOP
#endif

/* Before a loop whose turns are independent. Kept a loop, it is compiled to whole vectors. */
#if defined(__clang__)
#define CF_VECTORISE _Pragma("clang loop vectorize(assume_safety) interleave(disable)")
#elif defined(__GNUC__)
#define CF_VECTORISE _Pragma("GCC ivdep") _Pragma("GCC unroll 2")
#else
#define CF_VECTORISE __pragma(loop(ivdep))
#endif

/* Before a loop of constant length inside such a one, which vectorises only once that is gone. */
#ifdef __GNUC__
#define CF_UNROLL _Pragma("GCC unroll 32")
#else
#define CF_UNROLL
#endif

#ifdef __GNUC__
#define CF_PREFETCH(address) __builtin_prefetch(address, 0, 2) /* into the second level */
#else
#define CF_PREFETCH(address) (void)(address)
#endif

/* Unlike fminf and fmaxf, these vectorise. */
CF_INLINE float cf_min(float a, float b) { return a < b ? a : b; }
CF_INLINE float cf_max(float a, float b) { return a > b ? a : b; }

/* expf would block vectorisation, and its last bit depends on the C library. */
CF_INLINE float cf_logistic(float x)
{
    const float step = cf_min(cf_max(x, -16), 16) / -256;
    float odds_against = 1 + step + 0.5f * step * step;
    for (int squarings = 0; squarings < 8; squarings++)
        odds_against *= odds_against;
    return 1 / (1 + odds_against);
}

enum { CF_BASELINE, CF_AVX2, CF_AVX512 };

/* AVX-512 is used only beside VBMI2: the CPUs from before that slow their clocks for it. */
static inline int cf_widest_isa(void)
{
#if !defined(CF_X86_64)
    return CF_BASELINE;
#elif defined(_MSC_VER)
    int basic[4], extended[4];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    const unsigned saved_state = basic[2] >> 27 & 1 ? (unsigned)_xgetbv(0) : 0;
    if ((saved_state & 0xE6) == 0xE6 && extended[2] >> 6 & 1)
        return CF_AVX512;
    return (saved_state & 6) == 6 && extended[1] >> 5 & 1 ? CF_AVX2 : CF_BASELINE;
#else
    return __builtin_cpu_supports("avx512vbmi2") ? CF_AVX512
           : __builtin_cpu_supports("avx2")      ? CF_AVX2
                                                 : CF_BASELINE;
#endif
}

static inline const char *cf_isa_name(int isa)
{
    return isa == CF_AVX512 ? "avx512" : isa == CF_AVX2 ? "avx2" : "baseline";
}

/* CONTOURFIT_ISA may name a narrower one, so that one machine can test every build. */
static inline int cf_isa(void)
{
    const char *limit = getenv("CONTOURFIT_ISA");
    int isa = CF_BASELINE;
    while (isa < cf_widest_isa() && !(limit && strcmp(limit, cf_isa_name(isa)) == 0))
        isa++;
    return isa;
}

#define CF_JOIN_EXPANDED(table, isa) table##_##isa
#define CF_JOIN(table, isa) CF_JOIN_EXPANDED(table, isa)
#define CF_DEFINE_KERNELS(table) const table CF_JOIN(table, CF_ISA)

#ifdef CF_X86_64
#define CF_BUILDS(prefix, table) prefix table##_baseline, prefix table##_avx2, prefix table##_avx512
#else
#define CF_BUILDS(prefix, table) prefix table##_baseline
#endif

#define CF_DECLARE_KERNELS(table)                      \
    extern const table CF_BUILDS(, table);             \
    static inline const table *table##_select(void)    \
    {                                                  \
        const table *builds[] = {CF_BUILDS(&, table)}; \
        return builds[cf_isa()];                       \
    }

#endif
