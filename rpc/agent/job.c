/* <muster/job.h>: identity, looking workers up, and barriers. */
#include <stdio.h>
#include <stdlib.h>

#include "rpc/agent/agent.h"
#include "rpc/core/barrier.h"
#include "rpc/core/peer.h"

static bool has_identity(const muster_agent *agent) {
    return agent && agent->core.rank >= 0;
}

const char *muster_name(const muster_agent *agent) {
    return has_identity(agent) ? agent->core.name : "";
}

int muster_rank(const muster_agent *agent) {
    return agent ? agent->core.rank : -1;
}

int muster_world_size(const muster_agent *agent) {
    return has_identity(agent) ? agent->settings.world_size : 0;
}

const char *muster_job(const muster_agent *agent) {
    return has_identity(agent) ? agent->settings.job : "";
}

const char *muster_role(const muster_agent *agent) {
    return agent ? agent->settings.role : "";
}

int muster_role_index(const muster_agent *agent) {
    bool given = agent && agent->settings.role_index >= 0;
    return given ? agent->settings.role_index : muster_rank(agent);
}

int muster_local_rank(const muster_agent *agent) {
    return agent ? agent->settings.local_rank : -1;
}

int muster_replica(const muster_agent *agent) {
    return agent ? agent->settings.replica : 0;
}

static muster_status enter_as_member(muster_agent *agent, const char *what, mu_error *error) {
    if (mu_agent_enter(agent, what, true, error) != MUSTER_OK)
        return mu_report(error);
    if (mu_core_check_member(&agent->core, error) != MUSTER_OK)
        return mu_agent_exit(agent, mu_error_wrap(error, "%s failed", what), error);
    return MUSTER_OK;
}

/* Look-ups. */

typedef struct lookup {
    mu_core *core;
    muster_worker *worker;
} lookup;

static muster_status take_worker(const mu_store_answer *answer, void *context, mu_error *error) {
    const lookup *self = context;
    const mu_member *member = answer->members;
    if (self->worker)
        mu_worker_describe(self->worker, member->name, member->rank, member->incarnation);
    if (self->core->state != MU_CORE_STOPPED)
        mu_peer_learn(self->core, member, true, error); /* only saves the first call a look-up */
    return MUSTER_OK;
}

static const mu_peer *known_peer(const mu_core *core, const mu_store_operation *query) {
    if (query->key)
        return mu_peer_find(core, query->key);
    mu_peer_each (peer, core)
        if (peer->state == MU_PEER_LIVE && peer->rank == query->number)
            return peer;
    return NULL;
}

typedef char subject_text[MUSTER_MAX_NAME + 16];

static void describe(const mu_store_operation *query, subject_text subject) {
    if (query->key)
        snprintf(subject, sizeof(subject_text), "worker \"%s\"", query->key);
    else
        snprintf(subject, sizeof(subject_text), "rank %d", (int)query->number);
}

/* Locked, and unlocked meanwhile. */
static muster_status ask_store(muster_agent *agent, const mu_store_operation *query,
                               mu_time timeout, muster_worker *worker, mu_error *error) {
    mu_core *core = &agent->core;
    subject_text subject;
    describe(query, subject);
    if (mu_session_ask(&agent->session, query, mu_time_add(mu_core_now(core), timeout), subject,
                       take_worker, &(lookup){core, worker}, error) != MUSTER_OK)
        return mu_error_wrap(error, "cannot look up %s", subject);
    return MUSTER_OK;
}

/* Locked; unlocks. */
static muster_status find_worker(muster_agent *agent, const mu_store_operation *query,
                                 muster_worker *worker) {
    mu_core *core = &agent->core;
    if (query->key ? strcmp(query->key, core->name) == 0 : query->number == core->rank)
        mu_peer_get(core, core->name);
    const mu_peer *peer = known_peer(core, query);
    mu_error error;
    if (!peer || peer->state != MU_PEER_LIVE || peer->is_visitor)
        return mu_agent_exit(agent, ask_store(agent, query, MU_NEVER, worker, &error), &error);
    if (worker)
        mu_worker_describe(worker, peer->name, peer->rank, peer->incarnation);
    return mu_agent_exit(agent, MUSTER_OK, NULL);
}

muster_status muster_worker_by_name(muster_agent *agent, const char *name, muster_worker *worker) {
    mu_error error;
    if (mu_name_check("worker", name, &error) != MUSTER_OK)
        return mu_report(&error);
    if (enter_as_member(agent, "muster_worker_by_name()", &error) != MUSTER_OK)
        return error.status;
    return find_worker(agent, &(mu_store_operation){.kind = MU_STORE_LOOKUP, .key = name}, worker);
}

muster_status muster_worker_by_rank(muster_agent *agent, int rank, muster_worker *worker) {
    mu_error error;
    if (rank < 0)
        return mu_fail(MUSTER_INVALID, "there is no rank %d; ranks count from 0", rank);
    if (enter_as_member(agent, "muster_worker_by_rank()", &error) != MUSTER_OK)
        return error.status;
    return find_worker(agent, &(mu_store_operation){.kind = MU_STORE_LOOKUP, .number = rank},
                       worker);
}

muster_status muster_worker_wait(muster_agent *agent, const char *name, double timeout,
                                 muster_worker *worker) {
    mu_error error;
    mu_time limit = 0;
    if (mu_name_check("worker", name, &error) != MUSTER_OK ||
        mu_agent_check(agent, "muster_worker_wait()", true, &error) != MUSTER_OK ||
        mu_timeout_read(timeout, agent->settings.join_timeout, &limit, &error) != MUSTER_OK)
        return mu_report(&error);
    if (enter_as_member(agent, "muster_worker_wait()", &error) != MUSTER_OK)
        return error.status;
    /* A wait is often for a worker's successor, which only the store can be sure of. */
    bool waits = !mu_timeout_only_looks(limit);
    mu_store_operation query = {.kind = MU_STORE_LOOKUP, .key = name, .wait = waits};
    muster_status status = ask_store(agent, &query, waits ? limit : MU_NEVER, worker, &error);
    if (status == MUSTER_TIMED_OUT)
        mu_error_set(&error, status, "worker \"%s\" has not joined job \"%s\" within %g s", name,
                     agent->settings.job, mu_time_seconds(limit));
    if (!waits && (status == MUSTER_NO_WORKER || status == MUSTER_DIED || status == MUSTER_LEFT))
        status = error.status = MUSTER_TIMED_OUT;
    return mu_agent_exit(agent, status, &error);
}

/* The whole job. */

typedef struct listing {
    muster_worker *workers;
    size_t count;
} listing;

static muster_status take_workers(const mu_store_answer *answer, void *context, mu_error *error) {
    listing *self = context;
    self->workers = malloc((answer->member_count + 1) * sizeof *self->workers);
    if (!self->workers)
        return mu_error_no_memory(error);
    for (; self->count < answer->member_count; self->count++) {
        const mu_member *member = &answer->members[self->count];
        mu_worker_describe(&self->workers[self->count], member->name, member->rank,
                           member->incarnation);
    }
    return MUSTER_OK;
}

static muster_status ask_members(muster_agent *agent, mu_store_kind kind, mu_answer_taker take,
                                 void *context, mu_error *error) {
    if (mu_session_ask(&agent->session, &(mu_store_operation){.kind = kind}, MU_NEVER,
                       "the list of workers", take, context, error) != MUSTER_OK)
        return mu_error_wrap(error, "cannot list the workers");
    return MUSTER_OK;
}

muster_status muster_workers(muster_agent *agent, muster_worker **workers, size_t *count) {
    mu_error error;
    if (!workers || !count)
        return mu_fail(MUSTER_INVALID, "muster_workers() was given nowhere to put its result");
    listing list = {0};
    muster_status status = enter_as_member(agent, "muster_workers()", &error);
    if (status == MUSTER_OK)
        status = mu_agent_exit(
            agent, ask_members(agent, MU_STORE_MEMBERS, take_workers, &list, &error), &error);
    *workers = list.workers;
    *count = list.count;
    return status;
}

void muster_workers_free(muster_worker *workers) {
    free(workers);
}

typedef struct subscription {
    mu_core *core;
    muster_worker_callback callback;
    void *context;
} subscription;

static muster_status take_subscription(const mu_store_answer *answer, void *context,
                                       mu_error *error) {
    const subscription *self = context;
    self->core->roster.callback = self->callback;
    self->core->roster.context = self->context;
    for (size_t i = 0; i < answer->member_count; i++)
        mu_roster_report(self->core, &answer->members[i]);
    return MUSTER_OK;
}

muster_status muster_workers_watch(muster_agent *agent, muster_worker_callback callback,
                                   void *context) {
    mu_error error;
    if (!callback)
        return mu_fail(MUSTER_INVALID, "muster_workers_watch() was given a NULL callback");
    if (enter_as_member(agent, "muster_workers_watch()", &error) != MUSTER_OK)
        return error.status;
    if (agent->watching_workers) {
        mu_error_set(&error, MUSTER_INVALID, "the workers are being watched already");
        return mu_agent_exit(agent, error.status, &error);
    }
    agent->watching_workers = true;
    muster_status status = ask_members(agent, MU_STORE_WATCH_MEMBERS, take_subscription,
                                       &(subscription){&agent->core, callback, context}, &error);
    agent->watching_workers = status == MUSTER_OK;
    return mu_agent_exit(agent, status, &error);
}

/* Barriers. */

muster_status mu_agent_barrier(muster_agent *agent, const char *name, const char *group,
                               const muster_barrier_options *options) {
    static const muster_barrier_options defaults;
    options = options ? options : &defaults;
    mu_error error;
    mu_time timeout = 0;
    if (mu_reserved_check(options->reserved, mu_countof(options->reserved), &error) ||
        mu_agent_check(agent, "muster_barrier()", true, &error) ||
        mu_timeout_read(options->timeout, agent->settings.join_timeout, &timeout, &error))
        return mu_report(&error);
    mu_runtime_enter(agent->runtime);
    mu_barrier barrier;
    mu_barrier_start(&barrier, &agent->core, name, group, options->workers, options->worker_count,
                     timeout);
    if (mu_runtime_block(agent->runtime, &barrier.done, MU_NEVER) == MU_WAIT_INTERRUPTED)
        mu_wait_give_up(&barrier.wait, MU_INTERRUPTED);
    return mu_agent_exit(agent, barrier.error.status, &barrier.error);
}

muster_status muster_barrier(muster_agent *agent, const char *name,
                             const muster_barrier_options *options) {
    return mu_agent_barrier(agent, name, NULL, options);
}
