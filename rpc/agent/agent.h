/* An agent: a core, the runtime that runs it, and a store session. The public functions in this
 * folder check their arguments, take the runtime's lock, and turn the core's events into waits. */
#ifndef MU_AGENT_AGENT_H
#define MU_AGENT_AGENT_H

#include <sys/utsname.h>

#include <muster/call.h>
#include <muster/job.h>

#include "rpc/base/arguments.h"
#include "rpc/base/record.h"
#include "rpc/core/call.h"
#include "rpc/core/core.h"
#include "rpc/core/outgoing.h"
#include "rpc/session/session.h"

/* What the user has asked for. The core's state says how far that has got. */
typedef enum mu_agent_phase {
    MU_AGENT_NEW,
    MU_AGENT_JOINING,
    MU_AGENT_JOINED,
    MU_AGENT_DEPARTING,
    MU_AGENT_FREED, /* and kept only for the futures that remain */
} mu_agent_phase;

/* What rpc/reference does to a large message ahead of the core, with the lock let go meanwhile. */
typedef struct mu_bulk_ops {
    void (*survey)(mu_core *core, const muster_message *message, mu_margins *margins);
    void (*prepare_reply)(mu_request *request, const muster_message *message);
} mu_bulk_ops;

struct muster_agent {
    mu_runtime *runtime;
    mu_agent_phase phase;
    bool watching_workers, serves_groups;
    struct mu_service *_Atomic services;
    mu_list groups;
    mu_core core;
    muster_store session;
    struct mu_door *door;      /* or NULL */
    mu_record *_Atomic record; /* or NULL */
    struct utsname machine;
    const mu_bulk_ops *bulk; /* once the core has references */
    mu_token token;
    mu_settings settings;
};

static inline muster_agent *mu_agent_of(const mu_core *core) {
    return mu_container(core, muster_agent, core);
}

static inline muster_status mu_agent_check(const muster_agent *agent, const char *what, bool blocks,
                                           mu_error *error) {
    if (agent)
        return mu_runtime_check(agent->runtime, what, blocks, error);
    mu_error_set(error, MUSTER_INVALID, "%s was given a NULL agent", what);
    return MUSTER_INVALID;
}

/* Takes the lock, unless mu_agent_check() refuses. */
muster_status mu_agent_enter(muster_agent *agent, const char *what, bool blocks, mu_error *error);

/* Unlocks, and reports the error if `status` is one. */
muster_status mu_agent_exit(muster_agent *agent, muster_status status, const mu_error *error);

/* Unlocks after a future has been given up, and frees a freed agent's remains with the last. */
void mu_agent_exit_after_future(muster_agent *agent);

/* Fills a message's copy if it has one, unlocked meanwhile. */
void mu_agent_copy(muster_agent *agent, mu_outgoing *outgoing);

/* Unlocks after queueing a message. Others are written with it if more are likely to follow. */
void mu_agent_exit_after_send(muster_agent *agent, const mu_peer *peer, bool more_likely);

/* muster_call() and muster_call_async(), for a plan with its names and options; and what the latter
 * does once it has seen that somebody wants the outcome. */
muster_status mu_agent_call(muster_agent *agent, mu_call_plan *plan, const muster_message *message,
                            muster_message **result);
muster_status mu_agent_call_async(muster_agent *agent, mu_call_plan *plan,
                                  const muster_message *message, muster_future **future);
muster_status mu_agent_start_call(muster_agent *agent, mu_call_plan *plan,
                                  const muster_message *message, const char *what,
                                  muster_future **future);

/* Takes the lock if the request can be answered. */
muster_status mu_agent_begin_answer(const mu_request *request, const char *what, mu_error *error);

/* muster_call_async() for the front door, which never waits. */
muster_status mu_agent_call_from_outside(muster_agent *agent, const char *worker,
                                         const char *function, const muster_message *message,
                                         const muster_call_options *options,
                                         muster_future **future);

/* muster_barrier(), on behalf of a group that is forming unless `group` is NULL. */
muster_status mu_agent_barrier(muster_agent *agent, const char *name, const char *group,
                               const muster_barrier_options *options);

#endif
