/* Large data, once all have agreed. It is cut into pieces, and each piece makes one trip: a chain
 * of nested calls from its origin round the ring to its home, whose replies come back the same way.
 *
 *                 origin          home                 calls carry     replies carry
 *   broadcast     after the root  the root             nothing         the data
 *   gather        its owner       the root             the data        nothing
 *   all-gather    after its owner its owner            nothing         the data
 *   reduce        after the root  the root             a partial sum   nothing
 *   all-reduce    after its home  each member in turn  a partial sum   the result
 *
 * So an all-reduce sends no message without data in it, and needs no acknowledgements: an origin
 * launches a piece when an earlier one has come back. A partial sum is made where it arrived and
 * sent on from there, still in cache. A result lands in the output and is sent on from there. */
#ifndef MU_COLLECTIVE_RING_H
#define MU_COLLECTIVE_RING_H

#include "rpc/collective/group.h"

static inline int mu_rank_after(int rank, int size) {
    return (rank + 1) % size;
}

static inline int mu_rank_before(int rank, int size) {
    return (rank + size - 1) % size;
}

/* Starts circling. */
void mu_circling_begin(mu_collective *collective);

/* While circling. False if the group has broken. */
bool mu_circling_advance(mu_collective *collective);

#endif
