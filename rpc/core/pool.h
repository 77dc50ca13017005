/* The limit on connections, inbound and half-open ones included. A full pool refuses nobody: dials
 * queue here, accepting pauses, and the least recently used pipes are closed by agreement.
 *
 * Our own dials never take more than half of it. They wait on other workers' pools, so the other
 * half is what keeps a cycle of full pools moving. */
#ifndef MU_CORE_POOL_H
#define MU_CORE_POOL_H

#include "rpc/base/agenda.h"
#include "rpc/core/types.h"

/* Each list is oldest first, but the open pipes are in order of use. */
typedef enum mu_pool_list {
    MU_POOL_NONE,
    MU_POOL_DIALLING,
    MU_POOL_STRANGERS, /* accepted, and not authenticated yet */
    MU_POOL_OFFERS,
    MU_POOL_OPEN,
    MU_POOL_CLOSING,
    MU_POOL_LIST_COUNT,
} mu_pool_list;

typedef struct mu_pool {
    mu_list lists[MU_POOL_LIST_COUNT];
    size_t sizes[MU_POOL_LIST_COUNT];
    size_t count;

    mu_list waiting; /* peers that need a dial */
    bool pending;    /* a connection waits to be accepted */
    bool dial_next;  /* the two take turns */

    size_t ceiling; /* where ports or descriptors ran out, which holds for a while */
    mu_time ceiling_until;

    mu_action advance;
    mu_timer retry;
} mu_pool;

void mu_pool_init(mu_core *core);

/* Starts taking connections from the core's transport. */
void mu_pool_listen(mu_core *core);
void mu_pool_wake(mu_core *core);

/* Dials the peer as soon as there is room, if it still needs a pipe then. */
void mu_pool_request(mu_peer *peer);

void mu_pool_file(mu_pipe *pipe, mu_pool_list list);
void mu_pool_touch(mu_pipe *pipe);
void mu_pool_evict(mu_pipe *pipe);
void mu_pool_remove(mu_pipe *pipe);

/* Says farewell on the pipes that are up, and drops those that are not. */
void mu_pool_part(mu_core *core);

/* Once the peers have stopped. Closes the transport too. */
void mu_pool_close(mu_core *core);

#endif
