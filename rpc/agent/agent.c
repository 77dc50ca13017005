/* An agent's lock, as the public functions take it and give it up; and its counters. */
#include "rpc/agent/agent.h"

#include <stdlib.h>

#include <muster/counters.h>

#include "rpc/core/pipe.h"

/* How many small messages share a write. Few where a write is cheap, so that the peer can start on
 * them while we go on. */
enum {
    SAME_HOST_BATCH = 16,
    NETWORK_BATCH = 64,
};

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
