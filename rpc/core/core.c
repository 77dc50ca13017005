#include "rpc/core/core.h"

#include "rpc/core/function.h"
#include "rpc/core/patrol.h"
#include "rpc/core/peer.h"
#include "rpc/core/references.h"
#include "rpc/core/request.h"

void mu_core_init(mu_core *core, const mu_core_host *host) {
    *core = (mu_core){.host = *host, .rank = -1};
    while (!core->incarnation)
        host->random(&core->incarnation, sizeof core->incarnation);
    mu_table_init(&core->peers);
    mu_table_init(&core->functions);
    mu_table_init(&core->calls);
    mu_table_init(&core->requests);
    mu_list_init(&core->waits);
    mu_list_init(&core->observers);
    mu_cache_init(&core->cache, host->agenda);
    mu_pool_init(core);
    mu_patrol_init(core);
    mu_join_init(core);
    mu_departure_init(core);
    mu_roster_init(&core->roster);
}

muster_status mu_core_check_member(const mu_core *core, mu_error *error) {
    switch (core->state) {
    case MU_CORE_NEW:
        return mu_error_set(error, MUSTER_INVALID,
                            "the agent has not joined; call muster_join() first");
    case MU_CORE_PARTING:
        return mu_error_set(error, MUSTER_SHUT_DOWN, "this worker has left the job");
    case MU_CORE_STOPPED:
        *error = core->stopped;
        return error->status;
    default:
        return MUSTER_OK;
    }
}

static void ignore_answer(mu_store_operation *operation, const mu_store_answer *answer) {
}

/* Said without waiting. If it is lost, the job sees a death instead. */
static void announce_leave(mu_core *core) {
    mu_store_operation leave = {.kind = MU_STORE_LEAVE, .on_answer = ignore_answer};
    mu_error ignored;
    if (core->store->ops->submit(core->store, &leave, &ignored) == MUSTER_OK)
        core->store->ops->cancel(core->store, &leave);
}

void mu_core_announce_closing(mu_core *core) {
    if (core->closing)
        mu_scheduler_post(core->host.scheduler, core->closing);
    core->closing = NULL;
}

void mu_core_stop(mu_core *core, const mu_error *why) {
    if (core->state == MU_CORE_STOPPED)
        return;
    bool member = core->state != MU_CORE_NEW && !core->is_visitor && !core->departure.released;
    core->state = MU_CORE_STOPPED;
    core->stopped = *why;
    mu_peer_each (peer, core)
        mu_peer_stop(peer, why);
    if (core->references)
        core->reference_ops->stop(core);
    mu_pool_close(core);
    mu_timer_stop(core->host.agenda, &core->patrol);
    mu_wait_fail_all(core, why);
    mu_join_stop(core, why);
    mu_departure_stop(core, why);
    mu_core_announce_closing(core);
    if (member)
        announce_leave(core);
}

void mu_core_destroy(mu_core *core) {
    mu_request_release_abandoned(core);
    mu_cache_close(&core->cache);
    if (core->references)
        core->reference_ops->destroy(core);
    mu_peer_each (peer, core)
        mu_peer_destroy(peer);
    mu_function_destroy_all(core);
    mu_memorial_destroy(&core->memorial);
    mu_table_destroy(&core->peers);
    mu_table_destroy(&core->calls);
    mu_table_destroy(&core->requests);
}
