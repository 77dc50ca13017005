/* The owner of a link: sends a seeded stream through it, and checks the one that comes back. It
 * belongs to the thread that runs the link's loop. */
#ifndef TESTS_TRANSPORT_STREAM_H
#define TESTS_TRANSPORT_STREAM_H

#include <stdint.h>

#include "rpc/transport/transport.h"

typedef struct stream {
    mu_link *link;         /* NULL once closed */
    size_t largest_vector; /* sizes are drawn up to this, zero included */
    bool deaf;             /* does not read */
    void (*after_read)(struct stream *self);
    void (*after_writable)(struct stream *self);

    size_t goal, sent, received;
    bool blocked;
    int read_failure, write_failure;
    unsigned readables, writables;
    unsigned seed;
} stream;

void stream_open(stream *self, mu_link *link);

/* Adds to the goal and writes until it is met or the link blocks; on_writable goes on from there.
 */
void stream_send(stream *self, size_t more);

/* One read, outside any callback. */
void stream_read(stream *self);

/* Harmless if it is closed. */
void stream_close(stream *self);

/* The bytes that every stream has at this position; at least 1 MiB of them. */
const unsigned char *stream_bytes(size_t position);

#endif
