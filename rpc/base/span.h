/* A position in a list of segments that are read or written as if they were one. No segment may be
 * empty, and whoever uses a span knows how many bytes it has left. */
#ifndef MU_BASE_SPAN_H
#define MU_BASE_SPAN_H

#include <string.h>
#include <sys/uio.h>

typedef struct mu_span {
    const struct iovec *segment;
    size_t offset;
} mu_span;

static inline struct iovec mu_span_next(mu_span *span, size_t most) {
    size_t left = span->segment->iov_len - span->offset;
    struct iovec piece = {(char *)span->segment->iov_base + span->offset,
                          left < most ? left : most};
    span->offset += piece.iov_len;
    if (piece.iov_len == left)
        *span = (mu_span){span->segment + 1, 0};
    return piece;
}

static inline void mu_span_skip(mu_span *span, size_t size) {
    while (size)
        size -= mu_span_next(span, size).iov_len;
}

static inline void mu_span_fill(mu_span *span, const unsigned char *bytes, size_t size) {
    while (size) {
        struct iovec piece = mu_span_next(span, size);
        memcpy(piece.iov_base, bytes, piece.iov_len);
        bytes += piece.iov_len;
        size -= piece.iov_len;
    }
}

/* Describes up to `*size` bytes in at most `most` vectors, without moving on. Returns the number of
 * vectors, and lowers `*size` to what they hold. */
static inline int mu_span_peek(mu_span span, size_t *size, struct iovec *vectors, int most) {
    int count = 0;
    size_t left = *size;
    for (; left && count < most; count++) {
        vectors[count] = mu_span_next(&span, left);
        left -= vectors[count].iov_len;
    }
    *size -= left;
    return count;
}

#endif
