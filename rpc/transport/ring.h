/* One end of a ring of records in shared memory, with one writer and one reader. Each end belongs
 * to one thread at a time. The other end may scribble anywhere in the memory, so what is read from
 * it is read once and checked. docs/transports.md draws the layout. */
#ifndef MU_TRANSPORT_RING_H
#define MU_TRANSPORT_RING_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "rpc/transport/vectors.h"

enum {
    MU_RING_LINE = 64,
    MU_RING_SMALL = 512 * 1024,
    /* For bulk. By the time the writer comes round to a line again, it has left the reader's own
     * cache, from which it would be slow to take back. */
    MU_RING_LARGE = 2048 * 1024,
    MU_RING_MAX_RECORD = 64 * 1024, /* with its length; small, so that both ends copy at once */
};

/* Processors fetch lines in pairs, so each word that one end writes has two lines to itself. */
typedef struct mu_ring_memory {
    alignas(2 * MU_RING_LINE) _Atomic uint32_t cursor; /* the reader is done up to here */
    alignas(2 * MU_RING_LINE) _Atomic uint32_t reader_asleep;
    alignas(2 * MU_RING_LINE) _Atomic uint32_t writer_waiting;
    alignas(2 * MU_RING_LINE) _Atomic uint32_t words[]; /* records: a length, then bytes */
} mu_ring_memory;

/* Positions count bytes since the ring was made, modulo 2^32. */
typedef struct mu_ring {
    mu_ring_memory *memory; /* NULL while there is no ring */
    uint32_t size;          /* of its records: MU_RING_SMALL or MU_RING_LARGE */
    uint32_t position;
    uint32_t cursor; /* as the writer last saw it, or the reader last published it */
    uint32_t left;   /* of the record that the reader is in */
} mu_ring;

/* 0 if this process can make rings, or else an errno. */
int mu_ring_probe(void);

/* Makes the writer's end. Returns a descriptor for the caller to pass on and close, or -1. */
int mu_ring_make(mu_ring *ring, uint32_t size);

/* Makes the reader's end, unless the memory is of the wrong size or could shrink. */
bool mu_ring_map(mu_ring *ring, int descriptor);

/* Harmless if there is no ring. */
void mu_ring_unmap(mu_ring *ring);

/* Each moves at most one record, and the vectors must not be used up. Returns a count of bytes, 0
 * if the ring is full or empty, or -EPROTO. Sets `bell` if the other end must now be woken. */
ssize_t mu_ring_put(mu_ring *ring, mu_vectors *from, bool *bell);
ssize_t mu_ring_get(mu_ring *ring, mu_vectors *to, bool *bell);

/* Whether put or get would give anything but 0. */
bool mu_ring_has_room(const mu_ring *ring);
bool mu_ring_has_data(const mu_ring *ring);

/* Raises or lowers `reader_asleep` or `writer_waiting`. After raising one, check again for data or
 * room: either that check sees the other end's progress, or the other end sees the flag. */
static inline void mu_ring_set_flag(_Atomic uint32_t *flag, bool raised) {
    if (raised)
        atomic_store(flag, 1);
    else if (atomic_load_explicit(flag, memory_order_relaxed))
        atomic_store_explicit(flag, 0, memory_order_relaxed);
}

#endif
