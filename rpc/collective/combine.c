/* Written in the compiler's vector types, so it is vectorised whatever the optimiser's settings,
 * and becomes scalar code where a processor has no vectors. */
#include "rpc/collective/combine.h"

#include <string.h>

enum {
    WIDEST = 32,  /* bytes in a vector */
    AHEAD = 2048, /* the processor by itself does not fetch across pages */
};

/* `size` is a multiple of WIDEST. */
typedef void kernel(muster_reduction reduction, int divisor, char *to, const char *left,
                    const char *right, size_t size);

/* NOLINTBEGIN(bugprone-macro-parentheses,misc-redundant-expression): types, and the test for NaN */
#define EACH_VECTOR(result)                                                                        \
    for (size_t i = 0; i < size; i += sizeof(vector)) {                                            \
        __builtin_prefetch(right + i + AHEAD);                                                     \
        vector a = *(const vector *)(const void *)(left + i);                                      \
        vector b = *(const vector *)(const void *)(right + i);                                     \
        *(vector *)(void *)(to + i) = (result);                                                    \
    }

#define SUM (vector)((summand)a + (summand)b)
#define B_IF(condition) (vector)(((mask)b & (mask)(condition)) | ((mask)a & ~(mask)(condition)))

/* Integers are added as unsigned ones, whose overflow is defined. */
#define KERNEL(name, attributes, width, type, summand_type)                                        \
    attributes static void name(muster_reduction reduction, int divisor, char *to,                 \
                                const char *left, const char *right, size_t size) {                \
        typedef type vector __attribute__((vector_size(width), aligned(1), may_alias));            \
        typedef summand_type summand __attribute__((vector_size(width)));                          \
        typedef uint64_t mask __attribute__((vector_size(width)));                                 \
        if (reduction == MUSTER_MIN)                                                               \
            EACH_VECTOR(B_IF((b < a) | (b != b)))                                                  \
        else if (reduction == MUSTER_MAX)                                                          \
            EACH_VECTOR(B_IF((b > a) | (b != b)))                                                  \
        else if (reduction == MUSTER_MEAN && divisor > 1)                                          \
            EACH_VECTOR(SUM / (type)divisor)                                                       \
        else                                                                                       \
            EACH_VECTOR(SUM)                                                                       \
    }

#define KERNELS(name, attributes, width)                                                           \
    KERNEL(name##_float32, attributes, width, float, float)                                        \
    KERNEL(name##_float64, attributes, width, double, double)                                      \
    KERNEL(name##_int32, attributes, width, int32_t, uint32_t)                                     \
    KERNEL(name##_int64, attributes, width, int64_t, uint64_t)                                     \
    static kernel *const name[] = {name##_float32, name##_float64, name##_int32, name##_int64};

KERNELS(portable, , 16)
#ifdef __x86_64__
KERNELS(avx2, __attribute__((target("avx2"))), 32)
#endif
/* NOLINTEND(bugprone-macro-parentheses,misc-redundant-expression) */

/* In the order of the kernels; -1 for a type that has none. */
static int index_of(muster_dtype dtype) {
    switch (dtype) {
    case MUSTER_FLOAT32:
        return 0;
    case MUSTER_FLOAT64:
        return 1;
    case MUSTER_INT32:
        return 2;
    case MUSTER_INT64:
        return 3;
    default:
        return -1;
    }
}

const char *mu_combine_type_name(muster_dtype dtype) {
    static const char *const names[] = {"float32", "float64", "int32", "int64"};
    return index_of(dtype) < 0 ? NULL : names[index_of(dtype)];
}

static void run(kernel *const *kernels, muster_dtype dtype, muster_reduction reduction, int divisor,
                char *to, const char *left, const char *right, size_t size) {
    int index = index_of(dtype);
    size_t rest = size % WIDEST;
    size_t whole = size - rest;
    if (index < 0)
        return;
    kernels[index](reduction, divisor, to, left, right, whole);
    if (!rest)
        return;
    char padded[2][WIDEST] = {{0}};
    memcpy(padded[0], left + whole, rest);
    memcpy(padded[1], right + whole, rest);
    kernels[index](reduction, divisor, padded[0], padded[0], padded[1], WIDEST);
    memcpy(to + whole, padded[0], rest);
}

void mu_combine(muster_dtype dtype, muster_reduction reduction, int divisor, void *to,
                const void *left, const void *right, size_t size) {
    kernel *const *kernels = portable;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        kernels = avx2;
#endif
    run(kernels, dtype, reduction, divisor, to, left, right, size);
}

void mu_combine_portably(muster_dtype dtype, muster_reduction reduction, int divisor, void *to,
                         const void *left, const void *right, size_t size) {
    run(portable, dtype, reduction, divisor, to, left, right, size);
}
