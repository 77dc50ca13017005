/* The first part of every collective. A member waits for the calls of its children, checks their
 * terms against its own, and calls its parent; the replies then run down the tree. Small data
 * travels with both.
 *
 * Rank r's parent is r without its lowest set bit, so each subtree is a run of ranks, and data is
 * always combined in the same order. */
#ifndef MU_COLLECTIVE_TREE_H
#define MU_COLLECTIVE_TREE_H

#include "rpc/collective/group.h"

/* Rank 0 is its own. */
static inline int mu_tree_parent(int rank) {
    return rank & (rank - 1);
}

/* How many ranks the subtree under `rank` has. Its children are rank + 1, 2, 4 ... within that. */
static inline int mu_tree_span(int rank, int size) {
    int bit = rank & -rank;
    return rank && bit < size - rank ? bit : size - rank;
}

/* Whether the data is small enough to need no ring. */
bool mu_tree_carries(const mu_collective *collective);

/* Whether the sender is a child, and this the call that it owes next. */
bool mu_tree_expects(const muster_group *group, const mu_group_header *header);

/* While collecting. False if the group has broken. */
bool mu_tree_advance(mu_collective *collective);

/* A child whose call has not come, or -1. */
int mu_tree_missing_child(const mu_collective *collective);

#endif
