/* One incarnation of a worker: the real core, driven as rpc/agent drives it, under a main thread
 * that joins, calls, meets barriers and departs. */
#ifndef SIM_WORKER_H
#define SIM_WORKER_H

#include "rpc/core/barrier.h"
#include "rpc/core/core.h"
#include "tests/sim/link.h"

typedef enum sim_stage {
    SIM_UNSTARTED,
    SIM_JOINING,
    SIM_WORKING,
    SIM_DEPARTING,
    SIM_STOPPED, /* its threads are ending */
    SIM_GONE,
} sim_stage;

typedef struct sim_worker {
    sim_host host;
    mu_scheduler scheduler;
    mu_settings settings;
    mu_core core;
    mu_store *store;
    sim_link *store_link;

    struct sim_worker *predecessor; /* under the same name */
    sim_stage stage;
    mu_list threads;
    mu_event connected;
    mu_error connection_error;
    mu_barrier barrier;
    int barriers_reached;
    mu_store_operation watch;
    mu_time lingering_since;
    bool leaves; /* and does not shut down */

    /* What has happened to it, by which failures are judged. */
    mu_time claimed_at; /* when it was first seen to be a member */
    bool voting;        /* it entered shutdown */
    bool aborted;       /* it stopped without waiting, on purpose or after a failure */
    bool stalled;       /* it was frozen, or cut off from the store */
    bool suspect;       /* for so long that the store may have taken it for dead */
    bool jammed;        /* every handler thread was waiting */
    bool in_serial, in_inline;
    mu_time asked_at[SIM_SLOT_COUNT]; /* for its latest look-up of each slot */
} sim_worker;

/* The latest in each slot. */
extern sim_worker *sim_workers[SIM_SLOT_COUNT];

#define sim_slot_each(worker, slot)                                                                \
    for (sim_worker * (worker) = sim_workers[slot]; (worker); (worker) = (worker)->predecessor)

static inline sim_worker *sim_worker_of(const sim_host *host) {
    return mu_container(host, sim_worker, host);
}

void sim_worker_start(int slot, mu_time delay);

/* As muster_shutdown_now() does; or, if the host is no longer running, as its end does. */
void sim_worker_abort(sim_worker *worker);

#endif
