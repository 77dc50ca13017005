#include "rpc/collective/hop.h"

#include <stdio.h>
#include <stdlib.h>

#include "rpc/agent/agent.h"
#include "rpc/core/peer.h"

mu_hop *mu_hop_new(muster_group *group, const mu_group_header *header) {
    mu_hop *hop = malloc(sizeof *hop);
    if (!hop)
        return NULL;
    *hop = (mu_hop){.group = group, .header = *header, .neighbour = header->sender};
    mu_list_append(&group->hops, &hop->node);
    group->references++;
    return hop;
}

void mu_hop_take(mu_hop *hop) {
    mu_list_remove(&hop->node);
    mu_list_append(&hop->group->hops, &hop->node);
}

/* Whoever works on a group holds a reference of its own, so this one is not the last. */
void mu_hop_settle(mu_hop *hop) {
    if (hop->request || hop->call || hop->loan)
        return;
    if (hop->tally)
        --*hop->tally;
    hop->group->references--;
    mu_list_remove(&hop->node);
    free(hop);
}

bool mu_hop_fail(mu_hop *hop, const mu_error *why) {
    muster_group *group = hop->group;
    uint64_t sequence = hop->header.sequence;
    mu_hop_drop(hop, why);
    mu_group_break(group, sequence, why);
    return false;
}

bool mu_hop_reject(mu_hop *hop, const char *what) {
    mu_error error;
    mu_error_set(&error, MUSTER_PROTOCOL, "worker \"%s\" sent \"%s\" %s",
                 mu_group_neighbour(hop->group, hop->neighbour)->name, hop->group->core->name,
                 what);
    return mu_hop_fail(hop, &error);
}

unsigned char *mu_hop_data(mu_hop *hop, const muster_message *message, size_t size) {
    if (message->tensor_count == 1 && message->tensors->size == size)
        return message->tensors->data;
    mu_hop_reject(hop, "data of the wrong length");
    return NULL;
}

void mu_hop_text(const muster_message *message, char text[MU_ERROR_SIZE]) {
    size_t size = message->tensor_count ? message->tensors->size : 0;
    snprintf(text, MU_ERROR_SIZE, "%.*s", (int)(size < MU_ERROR_SIZE ? size : MU_ERROR_SIZE - 1),
             size ? (const char *)message->tensors->data : "");
}

/* These bracket an inline task. */
static muster_group *enter(const mu_hop *hop) {
    mu_runtime_lock(mu_agent_of(hop->group->core)->runtime);
    hop->group->references++;
    return hop->group;
}

static void leave(muster_group *group) {
    mu_runtime *runtime = mu_agent_of(group->core)->runtime;
    mu_group_advance(group);
    mu_group_unref(group);
    mu_runtime_exit(runtime);
}

/* Calling. */

static void on_complete(muster_future *call, void *context) {
    mu_hop *hop = context;
    muster_group *group = enter(hop);
    hop->call = NULL;
    if (hop->dropped || !hop->on_reply) {
        mu_hop_settle(hop);
    } else if (call->outcome.status == MUSTER_OK || hop->tolerates_failure) {
        hop->on_reply(hop, call);
    } else {
        mu_error error;
        mu_error_set(&error, call->outcome.status, "%s", call->outcome.detail);
        /* What a neighbour passes on, like news of a worker's end, has its names already. */
        if (error.status != MUSTER_DIED && error.status != MUSTER_LEFT &&
            call->outcome.code != MU_GROUP_VERDICT)
            mu_error_wrap(&error, "a call from \"%s\" to \"%s\" failed", group->core->name,
                          call->worker);
        mu_hop_fail(hop, &error);
    }
    leave(group);
}

muster_status mu_hop_call(mu_hop *hop, int rank, const mu_load *load, mu_error *error) {
    muster_group *group = hop->group;
    const mu_neighbour *neighbour = mu_group_neighbour(group, rank);
    if (neighbour->gone) {
        *error = neighbour->end;
        return error->status;
    }
    hop->header.group = group->id;
    hop->header.sender = group->rank;
    mu_group_header_encode(&hop->header, hop->body);
    hop->into = (muster_tensor){.data = load->into, .size = load->into_size};
    muster_tensor tensor = {.data = (void *)load->data, .size = load->size};
    muster_message message = {.body = hop->body,
                              .body_size = sizeof hop->body,
                              .tensors = &tensor,
                              .tensor_count = 1,
                              .lend = true};
    /* Nested calls never wait for credit, which the ring's window makes needless. */
    mu_call_plan plan = {.worker = neighbour->name,
                         .worker_size = strlen(neighbour->name),
                         .function = MU_GROUP_FUNCTION,
                         .function_size = strlen(MU_GROUP_FUNCTION),
                         .options = &(muster_call_options){.into = &hop->into,
                                                           .into_count = 1,
                                                           .callback = on_complete,
                                                           .callback_context = hop,
                                                           .callback_inline = true},
                         .flags = MU_FLAG_NESTED | (load->one_way ? MU_FLAG_ONE_WAY : 0),
                         .timeout = load->timeout ? load->timeout : MU_NEVER};
    mu_call *call = mu_call_new(group->core, &plan, &message, error);
    if (!call)
        return error->status;
    muster_status status = mu_call_start(call, error);
    if (status == MUSTER_OK) {
        call->task.brief = true;
        hop->neighbour = rank;
        hop->call = call; /* which lives until its callback has returned */
        if (load->block) {
            call->outgoing->copy = *load->block;
            *load->block = (mu_block){0};
        }
    }
    mu_call_unref(call);
    return status;
}

/* Answering. */

static void on_release(void *context) {
    mu_hop *hop = context;
    muster_group *group = enter(hop);
    hop->loan = NULL;
    mu_hop_settle(hop);
    leave(group);
}

bool mu_hop_answer(mu_hop *hop, const void *data, size_t size, bool lend) {
    muster_message message = {.tensors = &(muster_tensor){.data = (void *)data, .size = size},
                              .tensor_count = 1};
    lend = lend && size > MU_MAX_INLINE;
    if (lend) {
        message.release = on_release;
        message.release_context = hop;
    }
    mu_error error;
    mu_outgoing *reply = mu_request_prepare(hop->request, &message, &error);
    if (!reply)
        return mu_hop_fail(hop, &error);
    if (reply->copy.bytes)
        mu_outgoing_copy(reply);
    if (lend) {
        reply->release_task.brief = true;
        hop->loan = reply;
        mu_name_copy(hop->borrower, hop->request->peer->name);
    }
    mu_request_answer(hop->request, reply);
    hop->request = NULL;
    mu_hop_settle(hop);
    return true;
}

/* A reply cannot be taken back, so it goes on from a copy. It has one segment, and the writer's
 * place in that stays right. */
static void end_loan(mu_hop *hop) {
    mu_core *core = hop->group->core;
    mu_outgoing *reply = hop->loan;
    if (!reply->streamed_size)
        return;
    reply->copy = mu_cache_take(&core->cache, reply->streamed_size);
    if (reply->copy.bytes) {
        mu_outgoing_copy(reply);
        return;
    }
    mu_error why;
    mu_error_set(&why, MUSTER_DISCONNECTED, "there was no memory for a reply to \"%s\"",
                 hop->borrower);
    mu_peer *peer = mu_peer_find(core, hop->borrower);
    if (peer && peer->reply_bytes)
        mu_peer_restart(peer, peer->conversation + 1, &why);
}

void mu_hop_drop(mu_hop *hop, const mu_error *why) {
    if (hop->dropped)
        return;
    hop->dropped = true;
    hop->tally = NULL;
    if (hop->call)
        mu_call_abandon(hop->call, MUSTER_CANCELLED, "its group has broken");
    if (hop->loan)
        end_loan(hop);
    if (hop->request)
        mu_request_fail(hop->request, why->status, MU_GROUP_VERDICT, why->text);
    hop->request = NULL;
    mu_hop_settle(hop);
}
