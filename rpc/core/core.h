/* One worker's logic, with no I/O, threads or clock in it. It is handed an agenda, a scheduler, a
 * store and a transport, and one thread at a time may touch it. */
#ifndef MU_CORE_CORE_H
#define MU_CORE_CORE_H

#include <muster/counters.h>

#include "rpc/base/cache.h"
#include "rpc/core/departure.h"
#include "rpc/core/join.h"
#include "rpc/core/memorial.h"
#include "rpc/core/pool.h"
#include "rpc/core/roster.h"
#include "rpc/wire/token.h"

typedef struct mu_core_host {
    mu_agenda *agenda;
    mu_scheduler *scheduler;
    mu_settings *settings; /* the core puts the worker's name in its logger */
    const mu_token *token;
    void (*random)(void *bytes, size_t size);
    const char *name; /* of the machine, or NULL */
    int pid;
    muster_status (*open_references)(mu_core *core, mu_error *error); /* or NULL */
} mu_core_host;

/* Hears that a peer's incarnation has ended, as all do when the core stops. It is called in the
 * midst of that, so it may only take note and post a task. */
typedef struct mu_observer {
    mu_list node;
    void (*on_peer_end)(struct mu_observer *observer, const mu_peer *peer, const mu_error *why);
} mu_observer;

/* In order: a core only moves down this list. */
typedef enum mu_core_state {
    MU_CORE_NEW,
    MU_CORE_MEMBER,        /* has its name, and makes and serves calls */
    MU_CORE_SHUTTING_DOWN, /* likewise, and votes when idle */
    MU_CORE_LEAVING,       /* finishes what it has, and refuses what is new */
    MU_CORE_PARTING,       /* has said farewell, and waits for its pipes to close */
    MU_CORE_STOPPED,
} mu_core_state;

struct mu_core {
    mu_core_host host;
    mu_core_state state;
    mu_store *store; /* from the join; the owner frees it */
    bool store_lost;
    mu_transport *transport; /* from the join; closed with the pool */

    /* Who this is. Fixed once it is a member. */
    mu_name name;
    int rank;
    uint64_t incarnation, sequence, epoch;
    bool is_visitor; /* it makes calls like a member, and the store does not know it */

    mu_table peers, functions, calls, requests;
    mu_peer *latest_peer; /* most calls go where the last one did */
    mu_memorial memorial;
    uint64_t last_id;
    size_t calls_alive; /* and references: these may outlive mu_core_destroy(), and point here */
    int slow_callbacks; /* for the scheduler */
    mu_cache cache;
    mu_pool pool;
    mu_timer patrol;
    mu_references *references; /* NULL until they are first needed; see references.h */
    const mu_reference_ops *reference_ops;

    size_t busy;       /* calls, requests, messages and callbacks in progress */
    uint64_t activity; /* how many of those there have ever been */

    mu_join join;
    mu_departure departure;
    mu_roster roster;
    mu_list waits, observers;
    mu_error stopped; /* why, once it has */
    mu_task *closing; /* if the owner sets it, posted once the worker takes no new requests */

    muster_counters counters;
    uint64_t one_way_failures; /* in this spell of them */
    mu_time last_one_way_failure;
};

void mu_core_init(mu_core *core, const mu_core_host *host);

/* Fails every call and wait, cancels every request, closes the pipes and leaves the job. May be
 * repeated. Tasks may still be queued or running afterwards. */
void mu_core_stop(mu_core *core, const mu_error *why);

/* Posts `closing`, unless that has been done. */
void mu_core_announce_closing(mu_core *core);

/* After the core has stopped and the scheduler has run dry. */
void mu_core_destroy(mu_core *core);

/* Refuses, with the reason, unless the worker may make calls and use the store. */
muster_status mu_core_check_member(const mu_core *core, mu_error *error);

#define mu_core_log(core, level, ...) mu_log(&(core)->host.settings->logger, level, __VA_ARGS__)

static inline mu_time mu_core_now(const mu_core *core) {
    return core->host.agenda->now;
}

/* These bracket anything that shutdown must wait for. Work that comes from outside shows that the
 * round of votes cannot be the last, and so lifts a hold on calls. Work of our own shows no such
 * thing, and counts as activity only once the hold is over. */
static inline void mu_core_begin_work(mu_core *core) {
    core->busy++;
    core->activity++;
    if (core->departure.holding)
        mu_departure_release(core);
}

static inline void mu_core_begin_own_work(mu_core *core) {
    core->busy++;
    core->activity += !core->departure.holding;
}

static inline void mu_core_end_work(mu_core *core) {
    if (!--core->busy && core->state > MU_CORE_MEMBER)
        mu_departure_poke(core);
}

#endif
