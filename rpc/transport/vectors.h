/* A place in the vectors of one read or write, for copying them piece by piece. */
#ifndef MU_TRANSPORT_VECTORS_H
#define MU_TRANSPORT_VECTORS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/uio.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

enum {
    MU_VECTORS_AHEAD = 2048 /* how far a copy fetches ahead */
};

typedef struct mu_vectors {
    const struct iovec *vector;
    size_t offset; /* in that vector */
    size_t left;   /* bytes, in all of them */
} mu_vectors;

static inline size_t mu_size_min(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline mu_vectors mu_vectors_of(const struct iovec *vectors, int count) {
    mu_vectors all = {.vector = vectors};
    for (int i = 0; i < count; i++)
        all.left += vectors[i].iov_len;
    return all;
}

/* Moves past the next contiguous piece, of 1 to `limit` bytes. Some must be left. */
static inline struct iovec mu_vectors_next(mu_vectors *vectors, size_t limit) {
    while (vectors->offset == vectors->vector->iov_len) {
        vectors->vector++;
        vectors->offset = 0;
    }
    struct iovec piece = {(char *)vectors->vector->iov_base + vectors->offset,
                          mu_size_min(vectors->vector->iov_len - vectors->offset, limit)};
    vectors->offset += piece.iov_len;
    vectors->left -= piece.iov_len;
    return piece;
}

/* One side of a large copy is in another core's cache and the other is in none. Fetching ahead of
 * both is about 15% faster than the `rep movsb` that memcpy() picks at these sizes. ThreadSanitizer
 * would check each small piece at the price of a large one. */
static inline void mu_vectors_copy(unsigned char *to, const unsigned char *from, size_t size) {
#ifndef __SANITIZE_THREAD__
    enum {
        LINE = 64
    };
    for (; size > MU_VECTORS_AHEAD; size -= LINE, to += LINE, from += LINE) {
        __builtin_prefetch(from + MU_VECTORS_AHEAD);
        __builtin_prefetch(to + MU_VECTORS_AHEAD, 1);
#pragma GCC unroll 4
        for (int i = 0; i < LINE; i += 16)
            memcpy(to + i, from + i, 16);
    }
#endif
    memcpy(to, from, size);
}

/* But Intel's `rep movsb` fills a ring about 20% faster than that. A hypervisor traps the question,
 * so it is asked at the first large copy and not at start-up. */
static inline bool mu_vectors_memcpy_fills_faster(void) {
#ifdef __x86_64__
    static _Atomic unsigned known;
    unsigned vendor = atomic_load_explicit(&known, memory_order_relaxed);
    if (!vendor) {
        __get_cpuid_max(0, &vendor);
        atomic_store_explicit(&known, vendor, memory_order_relaxed);
    }
    return vendor == signature_INTEL_ebx;
#else
    return false;
#endif
}

/* In both, `size` must not exceed what is left. */
static inline void mu_vectors_gather(mu_vectors *from, unsigned char *to, size_t size) {
    for (struct iovec piece; size; to += piece.iov_len, size -= piece.iov_len) {
        piece = mu_vectors_next(from, size);
        if (piece.iov_len <= MU_VECTORS_AHEAD || mu_vectors_memcpy_fills_faster())
            memcpy(to, piece.iov_base, piece.iov_len);
        else
            mu_vectors_copy(to, piece.iov_base, piece.iov_len);
    }
}

static inline void mu_vectors_scatter(mu_vectors *to, const unsigned char *from, size_t size) {
    for (struct iovec piece; size; from += piece.iov_len, size -= piece.iov_len) {
        piece = mu_vectors_next(to, size);
        mu_vectors_copy(piece.iov_base, from, piece.iov_len);
    }
}

#endif
