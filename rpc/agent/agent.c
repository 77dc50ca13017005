/* Making and freeing an agent, and what its other files share. */
#include "rpc/agent/agent.h"

#include <stdlib.h>
#include <unistd.h>

#include <muster/counters.h>

#include "rpc/collective/group.h"
#include "rpc/core/pipe.h"
#include "rpc/core/request.h"
#include "rpc/door/door.h"
#include "rpc/launcher/venue.h"
#include "rpc/reference/references.h"
#include "rpc/service/service.h"

/* How many small messages share a write. Few where a write is cheap, so that the peer can start on
 * them while we go on. */
enum {
    SAME_HOST_BATCH = 16,
    NETWORK_BATCH = 64,
};

const char *muster_version(void) {
    return MU_VERSION;
}

muster_status mu_agent_start(muster_agent *agent, mu_error *error) {
    mu_runtime *runtime = agent->runtime = mu_runtime_new(&agent->settings, error);
    if (!runtime)
        return error->status;
    uname(&agent->machine);
    mu_list_init(&agent->groups);
    mu_core_init(&agent->core, &(mu_core_host){.agenda = &mu_runtime_loop(runtime)->agenda,
                                               .scheduler = mu_runtime_scheduler(runtime),
                                               .settings = &agent->settings,
                                               .token = &agent->token,
                                               .random = mu_random,
                                               .name = agent->machine.nodename,
                                               .pid = getpid(),
                                               .open_references = mu_references_open_in_agent});
    mu_session_init(&agent->session, runtime, &agent->settings, &agent->token);
    return MUSTER_OK;
}

static muster_status prepare(muster_agent *agent, const muster_options *options, mu_error *error) {
    if (mu_settings_read_with(&agent->settings, options, MU_SETTINGS_AGENT, mu_venue_of_workers,
                              error) != MUSTER_OK ||
        mu_token_load(&agent->token, &agent->settings, error) != MUSTER_OK ||
        mu_door_open(agent, error) != MUSTER_OK)
        return error->status;
    if (mu_agent_start(agent, error) == MUSTER_OK)
        return MUSTER_OK;
    mu_door_free(agent->door);
    return error->status;
}

muster_agent *muster_agent_new(const muster_options *options) {
    mu_error error;
    muster_agent *agent = calloc(1, sizeof *agent);
    if ((agent ? prepare(agent, options, &error) : mu_error_no_memory(&error)) == MUSTER_OK)
        return agent;
    free(agent);
    mu_report(&error);
    return NULL;
}

void mu_agent_exit_after_future(muster_agent *agent) {
    bool last = agent->phase == MU_AGENT_FREED && !agent->core.calls_alive;
    mu_runtime_exit_lazily(agent->runtime);
    if (!last)
        return;
    mu_runtime_free(agent->runtime);
    explicit_bzero(&agent->token, sizeof agent->token);
    explicit_bzero(agent->settings.token, sizeof agent->settings.token);
    explicit_bzero(&agent->settings.rare, sizeof agent->settings.rare);
    free(agent);
}

void muster_agent_free(muster_agent *agent) {
    if (!agent || mu_runtime_inherited(agent->runtime))
        return;
    if (mu_runtime_task(agent->runtime)) {
        mu_log(&agent->settings.logger, MUSTER_LOG_ERROR,
               "muster_agent_free() would wait for the handler that called it, and did nothing");
        return;
    }
    muster_shutdown_now(agent);
    mu_record_remove(agent->record);
    mu_session_linger(&agent->session, 0);
    mu_runtime_stop(agent->runtime);
    mu_door_free(agent->door);
    mu_session_destroy(&agent->session);
    mu_request_release_abandoned(&agent->core); /* the user's code, so before locking */
    mu_runtime_lock(agent->runtime);
    mu_group_destroy_all(agent);
    mu_core_destroy(&agent->core);
    mu_service_destroy_all(agent);
    agent->phase = MU_AGENT_FREED;
    mu_agent_exit_after_future(agent);
}

bool muster_authenticates(const muster_agent *agent) {
    return agent && agent->settings.auth;
}

muster_store *muster_agent_store(muster_agent *agent) {
    return agent ? &agent->session : NULL;
}

void muster_counters_read(muster_agent *agent, muster_counters *counters) {
    mu_error error;
    *counters = (muster_counters){0};
    if (mu_agent_enter(agent, __func__, false, &error) != MUSTER_OK)
        return;
    *counters = agent->core.counters;
    counters->threads = (uint64_t)mu_runtime_thread_count(agent->runtime);
    if (agent->core.store) {
        counters->store_operations = agent->core.store->operations;
        counters->store_bytes = agent->core.store->bytes;
    }
    mu_runtime_exit(agent->runtime);
}

muster_status mu_agent_enter(muster_agent *agent, const char *what, bool blocks, mu_error *error) {
    muster_status status = mu_agent_check(agent, what, blocks, error);
    if (status == MUSTER_OK)
        mu_runtime_enter(agent->runtime);
    return status;
}

muster_status mu_agent_exit(muster_agent *agent, muster_status status, const mu_error *error) {
    if (status != MUSTER_OK)
        mu_report(error);
    mu_runtime_exit(agent->runtime);
    return status;
}

void mu_agent_copy(muster_agent *agent, mu_outgoing *outgoing) {
    if (!outgoing->copy.bytes)
        return;
    mu_runtime_exit(agent->runtime);
    mu_outgoing_copy(outgoing);
    mu_runtime_enter(agent->runtime);
}

void mu_agent_exit_after_send(muster_agent *agent, const mu_peer *peer, bool more_likely) {
    if (more_likely && peer && peer->pipe &&
        peer->unflushed < (peer->pipe->link->same_host ? SAME_HOST_BATCH : NETWORK_BATCH))
        mu_runtime_exit_lazily(agent->runtime);
    else
        mu_runtime_exit(agent->runtime);
}
