/* What a timed call carries: a question of 64 bytes, which the callee echoes, and perhaps bulk
 * data, which the callee checks.
 *
 * Bulk data is a pattern that depends on its size, overlaid with stamps that change from call to
 * call: one in every 64 KiB, and the last byte. A thorough question has every byte checked. The
 * others have only their stamps checked, since reading it all would take as long as moving it. */
#ifndef BENCH_QUESTION_H
#define BENCH_QUESTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_BULK ((size_t)256 << 20)

struct question {
    uint64_t sequence; /* makes each call differ from every other */
    uint64_t bulk_size;
    uint64_t thorough;
    uint64_t filler[5];
};

struct question question_make(uint64_t sequence, size_t bulk_size, bool thorough);

/* Makes `bulk` right for the question. The first question of each size must be thorough. */
void bulk_write(const struct question *question, unsigned char *bulk);

/* Whether these bytes, which start at `offset` in the bulk data, are right for the question. */
bool bulk_matches(const struct question *question, size_t offset, const unsigned char *bytes,
                  size_t size);

#endif
