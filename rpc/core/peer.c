/* Who a peer is and how to reach it. conversation.c has what is in progress with it. */
#include "rpc/core/peer.h"

#include <stdio.h>
#include <stdlib.h>

#include "rpc/core/call.h"
#include "rpc/core/conversation.h"
#include "rpc/core/loopback.h"
#include "rpc/core/opening.h"
#include "rpc/core/request.h"
#include "rpc/core/visitor.h"

/* Together these give the store about a second to say that an unreachable peer has died. */
#define FIRST_RETRY (8 * MU_MILLISECOND)
enum {
    DIAL_ATTEMPTS = 8
};

static void advance(mu_action *action);
static void on_lookup(mu_store_operation *operation, const mu_store_answer *answer);

static mu_peer *peer_of(mu_table_node *node) {
    return node ? mu_container(node, mu_peer, node) : NULL;
}

mu_peer *mu_peer_after(const mu_core *core, const mu_peer *peer) {
    return peer_of(mu_table_next(&core->peers, peer ? &peer->node : NULL));
}

mu_peer *mu_peer_find(const mu_core *core, const char *name) {
    mu_table_each (node, &core->peers, mu_hash(name, strlen(name)))
        if (strcmp(peer_of(node)->name, name) == 0)
            return peer_of(node);
    return NULL;
}

static bool is_self(const mu_peer *peer) {
    return peer->incarnation == peer->core->incarnation;
}

static void on_retry(mu_timer *timer) {
    mu_peer_wake(mu_container(timer, mu_peer, retry));
}

mu_peer *mu_peer_get(mu_core *core, const char *name) {
    if (core->latest_peer && strcmp(core->latest_peer->name, name) == 0)
        return core->latest_peer;
    mu_peer *peer = core->latest_peer = mu_peer_find(core, name);
    if (peer || !(peer = malloc(sizeof *peer)))
        return peer;
    uint64_t hash = mu_hash(name, strlen(name));
    mu_epitaph last = mu_memorial_find(&core->memorial, hash);
    *peer = (mu_peer){.core = core, .sequence = last.sequence, .conversation = last.conversation};
    mu_name_copy(peer->name, name);
    mu_action_init(&peer->advance, advance);
    mu_timer_init(&peer->retry, on_retry);
    mu_list_init(&peer->pool_node);
    mu_list_init(&peer->holdings);
    mu_conversation_init(peer);
    mu_table_insert(&core->peers, &peer->node, hash);
    if (strcmp(name, core->name) == 0) {
        peer->state = MU_PEER_LIVE;
        peer->rank = core->rank;
        peer->incarnation = core->incarnation;
        peer->sequence = core->sequence;
    }
    mu_peer_wake(peer);
    return peer;
}

static void cancel_lookup(mu_peer *peer) {
    if (peer->lookup.id)
        peer->core->store->ops->cancel(peer->core->store, &peer->lookup);
}

static void stop_dialling(mu_peer *peer) {
    mu_list_remove(&peer->pool_node);
    mu_timer_stop(peer->core->host.agenda, &peer->retry);
    peer->wants_pipe = false;
    peer->dial_failures = 0;
    free(peer->dial_error);
    peer->dial_error = NULL;
}

void mu_peer_destroy(mu_peer *peer) {
    peer->core->latest_peer = NULL;
    mu_request_destroy_all(peer);
    mu_action_cancel(&peer->advance);
    mu_table_remove(&peer->core->peers, &peer->node);
    stop_dialling(peer);
    free(peer->address);
    free(peer);
}

void mu_peer_end_incarnation(mu_peer *peer, const mu_error *why, muster_delivery delivery) {
    mu_conversation_end(peer, why, delivery);
    if (peer->dial)
        mu_pipe_destroy(peer->dial);
    if (peer->offer)
        mu_pipe_destroy(peer->offer);
    stop_dialling(peer);
    mu_join_meshed(peer, why);
    peer->state = MU_PEER_UNKNOWN;
    mu_peer_wake(peer);
    mu_list_each (node, &peer->core->observers) {
        mu_observer *observer = mu_container(node, mu_observer, node);
        observer->on_peer_end(observer, peer, why);
    }
}

void mu_peer_stop(mu_peer *peer, const mu_error *why) {
    mu_peer_end_incarnation(peer, why, MUSTER_MAY_HAVE_RUN);
    mu_conversation_fail_unsent(peer, why);
    cancel_lookup(peer);
    mu_action_cancel(&peer->advance);
}

static void depart(mu_peer *peer, const mu_error *why, muster_delivery delivery) {
    mu_core_log(peer->core, MUSTER_LOG_INFO, "%s", why->text);
    mu_peer_end_incarnation(peer, why, delivery);
}

static void note_leave(mu_peer *peer, muster_delivery delivery) {
    mu_error why;
    mu_error_set(&why, MUSTER_LEFT, "worker \"%s\" (rank %d) left the job", peer->name, peer->rank);
    depart(peer, &why, delivery);
}

static void note_death(mu_peer *peer, const char *cause) {
    mu_error why;
    mu_error_set(&why, MUSTER_DIED, "worker \"%s\" (rank %d) died: %s", peer->name, peer->rank,
                 cause);
    /* The store's word can come before the end of the pipe. */
    if (peer->pipe && peer->pipe->state >= MU_PIPE_OPEN && mu_peer_engaged(peer))
        peer->core->counters.pipes_broken++;
    depart(peer, &why, MUSTER_MAY_HAVE_RUN);
}

void mu_peer_said_farewell(mu_peer *peer) {
    note_leave(peer, MUSTER_NOT_SENT);
}

static void mark_left(mu_peer *peer) {
    if (peer->pipe)
        peer->state = MU_PEER_LEFT; /* its last replies may be unread */
    else
        note_leave(peer, MUSTER_MAY_HAVE_RUN);
}

void mu_peer_member_ended(mu_core *core, const mu_member *member) {
    mu_peer *peer = mu_peer_find(core, member->name);
    if (!peer || peer->state != MU_PEER_LIVE || is_self(peer) || member->sequence < peer->sequence)
        return;
    if (member->state == MU_MEMBER_LEFT)
        mark_left(peer);
    else
        note_death(peer, member->cause);
}

static void fail_lookup(mu_peer *peer, const mu_error *why) {
    bool live = peer->state == MU_PEER_LIVE;
    if (live && why->status == MUSTER_LEFT)
        mark_left(peer);
    else if (live && why->status == MUSTER_DIED)
        depart(peer, why, MUSTER_MAY_HAVE_RUN);
    else if (live && why->status == MUSTER_NO_WORKER)
        note_death(peer, "the store no longer knows it");
    /* Any other failure leaves a peer that introduced itself callable, if unwatched. */
    if (peer->state == MU_PEER_UNKNOWN)
        mu_conversation_fail_unsent(peer, why);
    mu_peer_wake(peer);
}

static void look_up(mu_peer *peer, bool verify) {
    mu_store *store = peer->core->store;
    cancel_lookup(peer);
    peer->lookup = (mu_store_operation){
        .kind = MU_STORE_LOOKUP, .key = peer->name, .verify = verify, .on_answer = on_lookup};
    mu_error error;
    if (store->ops->submit(store, &peer->lookup, &error) != MUSTER_OK)
        fail_lookup(peer, &error);
}

/* A store without leases tells of a death unasked, and at once. No store knows a visitor. */
static void doubt(mu_peer *peer) {
    bool is_member = peer->state == MU_PEER_LIVE && !peer->is_visitor;
    if (peer->core->store->has_leases && is_member && !mu_peer_in_doubt(peer))
        look_up(peer, true);
}

static muster_status adopt(mu_peer *peer, const mu_member *member, mu_error *error) {
    char *address = strdup(member->address);
    if (!address)
        return mu_error_no_memory(error);
    if (peer->state == MU_PEER_LEFT)
        note_leave(peer, MUSTER_MAY_HAVE_RUN);
    else if (peer->state == MU_PEER_LIVE)
        note_death(peer, "another process has taken its name");
    if (member->sequence != peer->sequence)
        peer->conversation = 0;
    free(peer->address);
    peer->address = address;
    peer->is_visitor = false;
    peer->state = MU_PEER_LIVE;
    peer->rank = member->rank;
    peer->incarnation = member->incarnation;
    peer->sequence = member->sequence;
    mu_peer_wake(peer);
    return MUSTER_OK;
}

mu_peer *mu_peer_learn(mu_core *core, const mu_member *member, bool watched, mu_error *error) {
    mu_peer *peer = mu_peer_get(core, member->name);
    if (!peer) {
        mu_error_no_memory(error);
        return NULL;
    }
    bool same = member->sequence == peer->sequence;
    if (same && peer->state == MU_PEER_LIVE)
        return peer;
    /* Only the store can bring back an incarnation that we took for gone. */
    bool revived = same && watched && peer->state == MU_PEER_UNKNOWN;
    if (is_self(peer) || (member->sequence <= peer->sequence && !revived)) {
        mu_error_set(error, MUSTER_LEFT, "that incarnation of worker \"%s\" has ended", peer->name);
        return NULL;
    }
    if (adopt(peer, member, error) != MUSTER_OK)
        return NULL;
    if (!watched)
        look_up(peer, false);
    return peer;
}

static void on_lookup(mu_store_operation *operation, const mu_store_answer *answer) {
    mu_peer *peer = mu_container(operation, mu_peer, lookup);
    mu_error error;
    if (answer->status != MUSTER_OK)
        mu_error_set(&error, answer->status, "%s", answer->text);
    else if (mu_peer_learn(peer->core, answer->members, true, &error) ||
             peer->state == MU_PEER_LIVE)
        return;
    fail_lookup(peer, &error);
}

bool mu_peer_connected(const mu_peer *peer) {
    return peer->pipe && peer->pipe->state == MU_PIPE_OPEN;
}

bool mu_peer_needs_pipe(const mu_peer *peer) {
    return peer->state == MU_PEER_LIVE && !peer->pipe && !peer->dial && !peer->retry.armed &&
           !peer->is_visitor && peer->core->state < MU_CORE_PARTING &&
           (peer->wants_pipe || mu_conversation_has_frames(peer));
}

void mu_peer_pipe_opened(mu_peer *peer) {
    stop_dialling(peer);
    peer->silence = 0;
    mu_join_meshed(peer, NULL);
    mu_peer_wake(peer);
}

void mu_peer_dial_failed(mu_peer *peer, const mu_error *why) {
    mu_core_log(peer->core, MUSTER_LOG_DEBUG, "dialling \"%s\" failed: %s", peer->name, why->text);
    free(peer->dial_error);
    peer->dial_error = strdup(why->text);
    bool hopeless = why->status == MUSTER_DENIED || why->status == MUSTER_TIMED_OUT;
    if (!peer->dial_failures)
        doubt(peer);
    if (mu_peer_in_doubt(peer) && peer->dial_failures == DIAL_ATTEMPTS - 1)
        peer->dial_failures--;
    if (hopeless || ++peer->dial_failures >= DIAL_ATTEMPTS) {
        mu_error error;
        bool at_this_end = why->status == MUSTER_EXHAUSTED || why->status == MUSTER_NO_MEMORY;
        if (at_this_end || why->status == MUSTER_DENIED)
            mu_error_set(&error, why->status, "cannot dial worker \"%s\": %s", peer->name,
                         why->text);
        else
            mu_error_set(&error, MUSTER_UNREACHABLE,
                         "cannot reach worker \"%s\" at %s: %s; if it is behind a firewall or a "
                         "port mapping, give it MUSTER_PORT_RANGE or MUSTER_ADVERTISE",
                         peer->name, peer->address, why->text);
        peer->dial_failures = DIAL_ATTEMPTS;
        mu_conversation_fail_unsent(peer, &error);
        mu_join_meshed(peer, &error);
    }
    /* Replies and cancels go on trying, until the patrol gives the conversation up. */
    mu_timer_start(peer->core->host.agenda, &peer->retry, FIRST_RETRY << (peer->dial_failures - 1));
    mu_peer_wake(peer);
}

void mu_peer_restart(mu_peer *peer, uint64_t conversation, const mu_error *why) {
    if (peer->state == MU_PEER_LEFT) {
        note_leave(peer, MUSTER_MAY_HAVE_RUN);
        return;
    }
    if (mu_peer_engaged(peer)) {
        peer->core->counters.pipes_broken += !peer->is_visitor;
        mu_core_log(peer->core, MUSTER_LOG_INFO, "%s", why->text);
        doubt(peer);
    }
    mu_conversation_cut(peer, why);
    peer->conversation = conversation;
    peer->wants_pipe = peer->meshing;
    peer->silence = 0;
    mu_peer_wake(peer);
}

void mu_peer_explain(const mu_peer *peer, char text[MU_ERROR_SIZE]) {
    if (peer->state != MU_PEER_LIVE)
        snprintf(text, MU_ERROR_SIZE, "the store has not said where the worker is");
    else if (peer->pipe)
        snprintf(text, MU_ERROR_SIZE, "the worker has not answered on a pipe that is %s",
                 peer->pipe->state < MU_PIPE_OPEN ? "opening" : "closing");
    else if (peer->is_visitor)
        snprintf(text, MU_ERROR_SIZE, "it is a visitor, which cannot be dialled");
    else if (peer->dial_error)
        snprintf(text, MU_ERROR_SIZE, "dialling the worker failed: %s", peer->dial_error);
    else if (peer->dial)
        snprintf(text, MU_ERROR_SIZE, "the worker has not answered at %s", peer->address);
    else
        snprintf(text, MU_ERROR_SIZE, "there is no room for a pipe among the %zu in use here",
                 peer->core->pool.count);
}

static void retire(mu_peer *peer) {
    if (peer->sequence || peer->was_cut_off)
        mu_memorial_add(&peer->core->memorial,
                        (mu_epitaph){peer->node.hash, peer->sequence, peer->conversation});
    mu_peer_destroy(peer);
}

static void advance_unknown(mu_peer *peer) {
    if (peer->lookup.id)
        return;
    if (peer->unsent_bytes)
        look_up(peer, false);
    else if (mu_list_empty(&peer->requests))
        retire(peer);
}

/* Once nothing waits for a pipe, failed dials are history: the next call has all its attempts. */
static bool is_done_dialling(const mu_peer *peer) {
    return peer->dial_failures && !peer->is_visitor && !peer->retry.armed && !peer->dial &&
           !peer->wants_pipe && !mu_peer_engaged(peer);
}

static void advance(mu_action *action) {
    mu_peer *peer = mu_container(action, mu_peer, advance);
    if (peer->state == MU_PEER_LEFT && !peer->pipe)
        note_leave(peer, MUSTER_MAY_HAVE_RUN);
    if (peer->state == MU_PEER_UNKNOWN) {
        advance_unknown(peer);
        return;
    }
    mu_conversation_advance(peer);
    if (peer->offer)
        mu_opening_settle(peer);
    if (is_done_dialling(peer))
        stop_dialling(peer);
    if (mu_peer_needs_pipe(peer)) {
        if (is_self(peer))
            mu_loopback_open(peer);
        else
            mu_pool_request(peer);
    }
    if (peer->pipe)
        mu_writer_flush(peer->pipe);
    else if (peer->is_visitor && !peer->offer)
        mu_visitor_miss(peer);
}
