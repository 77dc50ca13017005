/* The ranks that this launcher holds in an elastic job. On the main thread, but for its callbacks.
 *
 * Workers that asked for ranks as they joined would get them in order of arrival, and the launcher
 * would know neither their names nor which is rank 0. So it takes a block of ranks for them first,
 * and marks the block with an ephemeral key that other launchers respect. */
#ifndef MU_CLI_RUN_LEASE_H
#define MU_CLI_RUN_LEASE_H

#include <muster/store.h>

#include "order.h"

/* Starts from zero. */
typedef struct mu_lease {
    muster_store *store;
    int first, end; /* the ranks from `first` up to, but not including, `end` */
    char key[64];
    _Atomic bool is_taken;
} mu_lease;

/* Takes the order's ranks, or if it leaves them open, those above all that are held. Blocks until
 * the store answers. Returns 0, or complains and returns an exit status. */
int mu_lease_take(mu_lease *lease, const mu_order *order, const char *url);

/* Harmless if nothing is held. */
void mu_lease_release(mu_lease *lease);

#endif
