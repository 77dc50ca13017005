/* Joining: claim a name and a rank, then arrive. That is two store operations and no pipe, unless
 * the settings ask for a mesh. A join that fails stops the core. */
#ifndef MU_CORE_JOIN_H
#define MU_CORE_JOIN_H

#include "rpc/core/wait.h"

typedef struct mu_join {
    mu_errand errand; /* the owner starts it, since finding the store counts too */
    mu_wait wait;
    bool replaces;     /* a worker that has gone, so nobody else is joining */
    size_t mesh_dials; /* still to open */
    mu_error mesh_error;
    mu_timer mesh_timer;
    mu_event done;
    mu_error error;
} mu_join;

void mu_join_init(mu_core *core);

/* Takes the transport. */
void mu_join_start(mu_core *core, mu_store *store, mu_transport *transport);

/* Instead of joining: the core may call at once, as a visitor. Takes the transport. */
void mu_join_visit(mu_core *core, mu_store *store, mu_transport *transport);

/* A peer's pipe has opened, or with `failure` will not. */
void mu_join_meshed(mu_peer *peer, const mu_error *failure);

/* The first fails the join and stops the core; the second is for a core that is stopping. */
void mu_join_fail(mu_core *core, const mu_error *why);
void mu_join_stop(mu_core *core, const mu_error *why);

#endif
