/* These copies wait for memory, so the fastest is the one that keeps the most lines on their way.
 * Which that is depends on the processor. */
#include "rpc/transport/copy.h"

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

/* ThreadSanitizer would check each small piece at the price of a large one. */
#ifdef __SANITIZE_THREAD__
#define BY_LINES 0
#else
#define BY_LINES 1
#endif

enum {
    LINE = 64,
    AHEAD = MU_COPY_SHORT, /* how far a copy fetches ahead */
};

/* About 15% faster than the `rep movsb` that memcpy() picks at these sizes. */
static void copy_fetching_ahead(unsigned char *to, const unsigned char *from, size_t size) {
    for (; BY_LINES && size > AHEAD; size -= LINE, to += LINE, from += LINE) {
        __builtin_prefetch(from + AHEAD);
        __builtin_prefetch(to + AHEAD, 1);
#pragma GCC unroll 4
        for (int i = 0; i < LINE; i += 16)
            memcpy(to + i, from + i, 16);
    }
    memcpy(to, from, size);
}

#if BY_LINES && defined __x86_64__ && __has_include(<sys/platform/x86.h>)
#include <cpuid.h>
#include <immintrin.h>
#include <sys/platform/x86.h>

#define AVX2 __attribute__((target("avx2")))

enum {
    LANES = 6,
    BATCH = 8, /* registers */
};

/* A hypervisor traps the question, so it is asked at the first large copy and not at start-up. */
static bool on_intel_with_avx2(void) {
    static _Atomic unsigned known;
    unsigned vendor = atomic_load_explicit(&known, memory_order_relaxed);
    if (!vendor) {
        __get_cpuid_max(0, &vendor);
        atomic_store_explicit(&known, vendor, memory_order_relaxed);
    }
    return vendor == signature_INTEL_ebx && CPU_FEATURE_ACTIVE(AVX2);
}

/* Copies up to the start of a line of the destination, and gives the count. */
static size_t copy_head(unsigned char *to, const unsigned char *from, size_t size) {
    size_t head = -(uintptr_t)to % LINE;
    head = head < size ? head : size;
    memcpy(to, from, head);
    return head;
}

/* The processor fetches ahead within each page that is being read, so read several at once. */
AVX2 static void copy_in_lanes(unsigned char *to, const unsigned char *from, size_t size) {
    size_t done = copy_head(to, from, size);
    size_t lane = (size - done) / LANES / LINE * LINE;
    for (size_t at = done; at < done + lane; at += LINE) {
#pragma GCC unroll 6
        for (size_t i = 0; i < LANES; i++) {
            const __m256i_u *source = (const void *)(from + at + i * lane);
            __m256i_u *target = (void *)(to + at + i * lane);
            target[0] = source[0];
            target[1] = source[1];
        }
    }
    done += LANES * lane;
    memcpy(to + done, from + done, size - done);
}

/* An ordinary store first reads the line that it is about to replace. These do not. A batch is
 * loaded whole, since a load at the same place in its page as such a store would wait for it. */
AVX2 static void copy_past_caches(unsigned char *to, const unsigned char *from, size_t size) {
    size_t done = copy_head(to, from, size);
    for (__m256i batch[BATCH]; size - done >= sizeof batch; done += sizeof batch) {
        const __m256i_u *source = (const void *)(from + done);
        __m256i *target = (void *)(to + done);
        if (size - done >= AHEAD + sizeof batch) {
#pragma GCC unroll 4
            for (size_t i = 0; i < sizeof batch; i += LINE)
                __builtin_prefetch(from + done + AHEAD + i);
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < BATCH; i++)
            batch[i] = source[i];
#pragma GCC unroll 8
        for (size_t i = 0; i < BATCH; i++) {
            _mm256_stream_si256(target + i, batch[i]);
            atomic_signal_fence(memory_order_seq_cst); /* out of order, they take twice as long */
        }
    }
    memcpy(to + done, from + done, size - done);
    _mm_sfence(); /* nothing else orders them before the stores that publish the message */
}

void mu_copy_from_message(unsigned char *to, const unsigned char *from, size_t size, bool bulk) {
    if (!on_intel_with_avx2())
        copy_fetching_ahead(to, from, size);
    else if (bulk)
        copy_in_lanes(to, from, size);
    else
        memcpy(to, from, size); /* Intel's `rep movsb` fills a ring a fifth faster */
}

void mu_copy_to_message(unsigned char *to, const unsigned char *from, size_t size, bool bulk) {
    if (bulk && on_intel_with_avx2())
        copy_past_caches(to, from, size);
    else
        copy_fetching_ahead(to, from, size);
}

#else

void mu_copy_from_message(unsigned char *to, const unsigned char *from, size_t size, bool bulk) {
    copy_fetching_ahead(to, from, size);
}

void mu_copy_to_message(unsigned char *to, const unsigned char *from, size_t size, bool bulk) {
    copy_fetching_ahead(to, from, size);
}

#endif
