/* Joining a job and departing from it. */
#include <muster/launcher.h>

#include "rpc/agent/agent.h"
#include "rpc/door/door.h"
#include "rpc/transport/selector.h"

/* How long a store's host stays after a failure of its own, so that the others can learn of it. */
#define FAILURE_LINGER (2 * MU_SECOND)

/* How long a join may take before each worker records the job, in case rank 0 is who is missing. */
#define SLOW_JOIN MU_SECOND

static muster_status enter_from_own_thread(muster_agent *agent, const char *what, mu_error *error) {
    if (agent && !mu_runtime_inherited(agent->runtime) && mu_runtime_task(agent->runtime))
        return mu_error_set(
            error, MUSTER_DEADLOCK,
            "%s would wait for the handler or callback that called it; call it from "
            "another thread",
            what);
    return mu_agent_enter(agent, what, true, error);
}

/* Unlocked. A native store on this host has left a record of the job itself. */
static void record_job(muster_agent *agent) {
    const mu_route *route = &agent->session.route;
    bool is_local = mu_address_is_loopback(&route->remote) ||
                    mu_address_same_host(&route->local, &route->remote);
    bool is_recorded = agent->record || (is_local && agent->settings.store.scheme != MU_URL_REDIS);
    if (!is_recorded)
        agent->record = mu_record_leave(muster_store_url(&agent->session), agent->settings.job);
}

/* With the core stopped. Unlocks. */
static muster_status close_down(muster_agent *agent, const mu_error *outcome, mu_time patience) {
    mu_error error = *outcome;
    mu_session_close(&agent->session);
    mu_runtime_exit(agent->runtime);
    mu_record_remove(atomic_exchange(&agent->record, NULL));
    mu_door_flush(agent->door, patience);
    mu_session_linger(&agent->session, patience);
    return error.status == MUSTER_OK ? MUSTER_OK : mu_report(&error);
}

static muster_status start_join(muster_agent *agent, mu_error *error) {
    mu_core *core = &agent->core;
    mu_time deadline = mu_time_add(mu_core_now(core), agent->settings.join_timeout);
    mu_runtime_exit(agent->runtime);
    muster_status status = mu_session_connect(&agent->session, true, deadline, error);
    if (status == MUSTER_OK && agent->settings.rank == 0)
        record_job(agent);
    mu_runtime_enter(agent->runtime);
    if (status != MUSTER_OK || core->state == MU_CORE_STOPPED)
        return status;
    mu_transport *transport = mu_selector_open(mu_runtime_loop(agent->runtime), &agent->settings,
                                               &agent->session.route, core->incarnation, error);
    if (!transport)
        return error->status;
    mu_join_start(core, agent->session.backend, transport);
    return MUSTER_OK;
}

static void stop_now(muster_agent *agent) {
    mu_error error;
    mu_error_set(&error, MUSTER_SHUT_DOWN, "this worker was shut down without waiting");
    mu_core_stop(&agent->core, &error);
    agent->session.hurried = true;
    mu_session_close(&agent->session);
}

/* For the events that stopping the agent sets. False at the deadline. */
static bool await_or_stop(muster_agent *agent, mu_event *done, mu_time deadline) {
    mu_wait_end end;
    while ((end = mu_runtime_block(agent->runtime, done, deadline)) == MU_WAIT_INTERRUPTED)
        stop_now(agent);
    return end == MU_WAIT_HAPPENED;
}

static void await_join(muster_agent *agent) {
    mu_event *done = &agent->core.join.done;
    if (await_or_stop(agent, done, mu_clock() + SLOW_JOIN))
        return;
    mu_runtime_exit(agent->runtime);
    record_job(agent);
    mu_runtime_enter(agent->runtime);
    await_or_stop(agent, done, MU_NEVER);
}

muster_status muster_join(muster_agent *agent) {
    mu_error error;
    if (enter_from_own_thread(agent, "muster_join()", &error) != MUSTER_OK)
        return mu_report(&error);
    mu_core *core = &agent->core;
    if (agent->phase != MU_AGENT_NEW) {
        mu_error_set(&error, MUSTER_INVALID, "an agent joins once; make another to join again");
        return mu_agent_exit(agent, error.status, &error);
    }
    agent->phase = MU_AGENT_JOINING;
    mu_errand_start(&core->join.errand, core, "join", NULL, agent->settings.join_timeout);
    if (core->state != MU_CORE_STOPPED && start_join(agent, &error) != MUSTER_OK)
        mu_join_fail(core, &error);
    await_join(agent);
    if (core->join.error.status != MUSTER_OK)
        return close_down(agent, &core->join.error, FAILURE_LINGER);
    agent->phase = MU_AGENT_JOINED;
    mu_runtime_exit(agent->runtime);
    if (core->rank == 0)
        record_job(agent);
    else
        mu_record_remove(atomic_exchange(&agent->record, NULL));
    mu_door_start(agent->door);
    return MUSTER_OK;
}

static muster_status check_joined(const muster_agent *agent, mu_error *error) {
    if (mu_core_check_member(&agent->core, error) != MUSTER_OK)
        return error->status;
    if (agent->phase != MU_AGENT_JOINED)
        return mu_error_set(error, MUSTER_INVALID, "another thread is still in %s",
                            agent->phase == MU_AGENT_JOINING
                                ? "muster_join()"
                                : "muster_shutdown() or muster_leave()");
    return MUSTER_OK;
}

static muster_status depart(muster_agent *agent, const char *what, void (*start)(mu_core *)) {
    mu_error error;
    if (enter_from_own_thread(agent, what, &error) != MUSTER_OK)
        return mu_report(&error);
    if (check_joined(agent, &error) != MUSTER_OK)
        return mu_agent_exit(agent, mu_error_wrap(&error, "%s failed", what), &error);
    mu_departure *departure = &agent->core.departure;
    agent->phase = MU_AGENT_DEPARTING;
    start(&agent->core);
    await_or_stop(agent, &departure->done, MU_NEVER);
    const mu_errand *errand = &departure->errand;
    mu_time left = mu_time_add(errand->started, errand->timeout);
    if (left != MU_NEVER)
        left = left > mu_core_now(&agent->core) ? left - mu_core_now(&agent->core) : 0;
    return close_down(agent, &departure->error, departure->released ? left : FAILURE_LINGER);
}

muster_status muster_shutdown(muster_agent *agent) {
    return depart(agent, "muster_shutdown()", mu_departure_shut_down);
}

muster_status muster_leave(muster_agent *agent) {
    return depart(agent, "muster_leave()", mu_departure_leave);
}

void muster_shutdown_now(muster_agent *agent) {
    mu_error error;
    if (mu_agent_enter(agent, __func__, false, &error) != MUSTER_OK)
        return;
    stop_now(agent);
    mu_runtime_exit(agent->runtime);
}
