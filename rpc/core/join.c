#include "rpc/core/join.h"

#include <stdio.h>

#include "rpc/core/visitor.h"

void mu_join_stop(mu_core *core, const mu_error *why) {
    mu_join *join = &core->join;
    mu_timer_stop(core->host.agenda, &join->mesh_timer);
    if (join->done.happened)
        return;
    mu_errand_error(&join->errand, why->status, why->text, &join->error);
    mu_event_set(core->host.agenda, &join->done);
}

void mu_join_fail(mu_core *core, const mu_error *why) {
    mu_error stopped;
    mu_join_stop(core, why);
    mu_error_set(&stopped, MUSTER_SHUT_DOWN, "the agent has stopped: %s", core->join.error.text);
    mu_core_stop(core, &stopped);
}

static bool succeeded(mu_wait *wait, const mu_store_answer *answer) {
    mu_error error;
    if (answer->status == MUSTER_OK)
        return true;
    mu_error_set(&error, answer->status, "%s", answer->text);
    mu_join_fail(wait->core, &error);
    return false;
}

static void ask(mu_core *core, const mu_store_operation *operation, mu_wait_callback next) {
    mu_wait_start(&core->join.wait, core, &core->join.errand, operation, next);
}

static void on_joined(mu_wait *wait, const mu_store_answer *answer) {
    mu_core *core = wait->core;
    if (!succeeded(wait, answer))
        return;
    mu_core_log(core, MUSTER_LOG_INFO, "joined job \"%s\" as rank %d, at %s",
                core->host.settings->job, core->rank, core->transport->address);
    mu_event_set(core->host.agenda, &core->join.done);
}

/* The mesh. */

/* Runs from a timer, never from under the peer that has just opened or failed. */
static void check_mesh(mu_timer *timer) {
    mu_core *core = mu_container(timer, mu_core, join.mesh_timer);
    mu_join *join = &core->join;
    mu_error *error = &join->mesh_error;
    if (join->mesh_dials && error->status == MUSTER_OK) {
        char facts[64];
        snprintf(facts, sizeof facts, "%zu pipes of the mesh have not opened", join->mesh_dials);
        mu_errand_report(&join->errand, core, facts, error);
    }
    if (error->status != MUSTER_OK)
        mu_join_fail(core, error);
    else if (join->mesh_dials)
        mu_timer_start(core->host.agenda, timer, mu_errand_delay(&join->errand, core));
    else if (join->replaces)
        on_joined(&join->wait, &(mu_store_answer){.text = ""});
    else
        ask(core, &(mu_store_operation){.kind = MU_STORE_ARRIVE, .key = "muster.mesh"}, on_joined);
}

void mu_join_meshed(mu_peer *peer, const mu_error *failure) {
    mu_join *join = &peer->core->join;
    if (!peer->meshing)
        return;
    peer->meshing = false;
    if (failure)
        join->mesh_error = *failure;
    if (!--join->mesh_dials || failure)
        mu_timer_start(peer->core->host.agenda, &join->mesh_timer, 0);
}

/* Of each pair, the later to have claimed its name dials. */
static void on_members(mu_wait *wait, const mu_store_answer *answer) {
    mu_core *core = wait->core;
    mu_join *join = &core->join;
    if (!succeeded(wait, answer))
        return;
    for (size_t i = 0; i < answer->member_count && join->mesh_error.status == MUSTER_OK; i++) {
        if (answer->members[i].sequence >= core->sequence)
            continue;
        mu_peer *peer = mu_peer_learn(core, &answer->members[i], false, &join->mesh_error);
        if (peer && !mu_peer_connected(peer)) {
            peer->wants_pipe = peer->meshing = true;
            join->mesh_dials++;
            mu_peer_wake(peer);
        }
    }
    bool waiting = join->mesh_dials && join->mesh_error.status == MUSTER_OK;
    mu_timer_start(core->host.agenda, &join->mesh_timer,
                   waiting ? mu_errand_delay(&join->errand, core) : 0);
}

static void on_arrived(mu_wait *wait, const mu_store_answer *answer) {
    if (answer->status == MUSTER_OK && wait->core->host.settings->mesh)
        ask(wait->core, &(mu_store_operation){.kind = MU_STORE_MEMBERS}, on_members);
    else
        on_joined(wait, answer);
}

/* The claim. */

static void on_claimed(mu_wait *wait, const mu_store_answer *answer) {
    mu_core *core = wait->core;
    if (!succeeded(wait, answer))
        return;
    mu_name_copy(core->name, answer->members->name);
    mu_name_copy(core->host.settings->logger.source, core->name);
    core->rank = answer->members->rank;
    core->sequence = answer->members->sequence;
    core->epoch = (uint64_t)answer->number;
    core->state = MU_CORE_MEMBER;
    core->join.replaces = core->sequence > (uint64_t)core->host.settings->world_size;
    mu_pool_wake(core);
    ask(core, &(mu_store_operation){.kind = MU_STORE_ARRIVE, .key = ""}, on_arrived);
}

static void on_member(mu_store *store, const mu_member *member) {
    mu_core *core = store->owner;
    if (core->state == MU_CORE_STOPPED)
        return;
    if (member->state != MU_MEMBER_LIVE)
        mu_peer_member_ended(core, member);
    mu_roster_report(core, member);
}

/* Without a store, the peers that are known stay callable. An expelled worker has no peers. */
static void on_lost(mu_store *store, const mu_error *error) {
    mu_core *core = store->owner;
    if (core->state == MU_CORE_STOPPED)
        return;
    core->store_lost = true;
    mu_core_log(core, MUSTER_LOG_ERROR, "%s", error->text);
    if (error->status == MUSTER_EXPELLED)
        mu_core_stop(core, error);
}

void mu_join_init(mu_core *core) {
    snprintf(core->join.errand.subject, sizeof core->join.errand.subject, "join");
    mu_timer_init(&core->join.mesh_timer, check_mesh);
}

static void attach(mu_core *core, mu_store *store, mu_transport *transport) {
    core->store = store;
    core->transport = transport;
    store->owner = core;
    store->on_member = on_member;
    store->on_lost = on_lost;
    mu_pool_listen(core);
}

void mu_join_visit(mu_core *core, mu_store *store, mu_transport *transport) {
    attach(core, store, transport);
    mu_visitor_name(core->name, core->incarnation);
    core->is_visitor = true;
    core->state = MU_CORE_MEMBER;
    mu_event_set(core->host.agenda, &core->join.done);
}

void mu_join_start(mu_core *core, mu_store *store, mu_transport *transport) {
    const mu_settings *settings = core->host.settings;
    attach(core, store, transport);
    mu_member member = {.name = settings->name,
                        .address = transport->address,
                        .rank = settings->rank,
                        .incarnation = core->incarnation,
                        .host = core->host.name,
                        .pid = core->host.pid};
    mu_store_operation claim = {
        .kind = MU_STORE_CLAIM, .member = &member, .number = settings->world_size};
    ask(core, &claim, on_claimed);
}
