/* A place in the vectors of one read or write, for copying them piece by piece. */
#ifndef MU_TRANSPORT_VECTORS_H
#define MU_TRANSPORT_VECTORS_H

#include <string.h>
#include <sys/uio.h>

#include "rpc/transport/copy.h"

typedef struct mu_vectors {
    const struct iovec *vector;
    size_t offset; /* in that vector */
    size_t left;   /* bytes, in all of them */
    bool bulk;     /* see mu_link */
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

/* In both, `size` must not exceed what is left. */
static inline void mu_vectors_gather(mu_vectors *from, unsigned char *to, size_t size) {
    for (struct iovec piece; size; to += piece.iov_len, size -= piece.iov_len) {
        piece = mu_vectors_next(from, size);
        if (piece.iov_len <= MU_COPY_SHORT)
            memcpy(to, piece.iov_base, piece.iov_len);
        else
            mu_copy_from_message(to, piece.iov_base, piece.iov_len, from->bulk);
    }
}

static inline void mu_vectors_scatter(mu_vectors *to, const unsigned char *from, size_t size) {
    for (struct iovec piece; size; from += piece.iov_len, size -= piece.iov_len) {
        piece = mu_vectors_next(to, size);
        if (piece.iov_len <= MU_COPY_SHORT)
            memcpy(piece.iov_base, from, piece.iov_len);
        else
            mu_copy_to_message(piece.iov_base, from, piece.iov_len, to->bulk);
    }
}

#endif
