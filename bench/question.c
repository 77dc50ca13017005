#include "question.h"

#define STAMP_STRIDE ((size_t)64 << 10)

struct question question_make(uint64_t sequence, size_t bulk_size, bool thorough) {
    struct question question = {.sequence = sequence, .bulk_size = bulk_size, .thorough = thorough};
    for (uint64_t i = 0; i < sizeof question.filler / sizeof *question.filler; i++)
        question.filler[i] = sequence * 8 + i;
    return question;
}

/* The first byte at or after `offset` that the question has checked. */
static size_t next_checked(const struct question *question, size_t offset) {
    if (question->thorough || offset >= question->bulk_size)
        return offset;
    size_t stamp = (offset + STAMP_STRIDE - 1) / STAMP_STRIDE * STAMP_STRIDE;
    return stamp < question->bulk_size ? stamp : question->bulk_size - 1;
}

static unsigned char byte_at(const struct question *question, size_t offset) {
    if (offset % STAMP_STRIDE == 0 || offset == question->bulk_size - 1)
        return (unsigned char)(question->sequence + offset / STAMP_STRIDE);
    return (unsigned char)((offset + question->bulk_size) * 0x9e3779b97f4a7c15 >> 56);
}

void bulk_write(const struct question *question, unsigned char *bulk) {
    const struct question own = *question; /* which `bulk` cannot alias */
    for (size_t at = 0; at < own.bulk_size; at = next_checked(&own, at + 1))
        bulk[at] = byte_at(&own, at);
}

bool bulk_matches(const struct question *question, size_t offset, const unsigned char *bytes,
                  size_t size) {
    for (size_t at = next_checked(question, offset); at < offset + size;
         at = next_checked(question, at + 1))
        if (bytes[at - offset] != byte_at(question, at))
            return false;
    return true;
}
