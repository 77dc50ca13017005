/* The two graceful ends. Either one finishes by stopping the core.
 *
 * Shutdown votes at the store whenever this worker is idle, saying whether it has done anything
 * since its last vote. A round in which nobody has is the verdict: each worker was idle throughout
 * the gap between two rounds, and since a caller is busy until its callee has answered, nothing was
 * in flight either. From a vote that could be the last, new calls are held back until the answer.
 *
 * If the store is lost meanwhile there can be no verdict. A server spends its whole life in
 * shutdown, so it is not stopped but stranded: it serves on until its callers have gone, or gone
 * quiet.
 *
 * Leaving waits until this worker is idle, says farewell on its pipes, and then tells the store. */
#ifndef MU_CORE_DEPARTURE_H
#define MU_CORE_DEPARTURE_H

#include "rpc/core/wait.h"

typedef struct mu_departure {
    mu_errand errand;
    mu_wait wait;
    bool asking; /* the wait is in progress */
    mu_action check;
    mu_timer timer; /* while the wait is for this worker itself */
    mu_timer grace; /* for farewells, for visitors, or for a stranded worker's callers */

    int64_t round;
    uint64_t voted_activity;
    bool holding;
    bool had_store; /* when the shutdown began */
    mu_error stranded;
    bool released; /* the store needs no more word from this worker */

    mu_event done;
    mu_error error;
} mu_departure;

void mu_departure_init(mu_core *core);

/* For a member that has joined and is not departing yet. */
void mu_departure_shut_down(mu_core *core);
void mu_departure_leave(mu_core *core);

/* The worker may have become idle; or it has stopped being so, which lets held calls go. */
void mu_departure_poke(mu_core *core);
void mu_departure_release(mu_core *core);

void mu_departure_stop(mu_core *core, const mu_error *why);

#endif
