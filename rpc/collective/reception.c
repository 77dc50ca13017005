#include "rpc/collective/reception.h"

#include <limits.h>

#include "rpc/agent/agent.h"
#include "rpc/collective/inquiry.h"
#include "rpc/collective/ring.h"
#include "rpc/collective/tree.h"
#include "rpc/core/peer.h"

static void refuse(mu_request *request, const mu_error *why) {
    mu_request_fail(request, why->status, MU_GROUP_VERDICT, why->text);
}

static void hear_failure(muster_group *group, const mu_group_header *header,
                         const muster_message *message) {
    mu_error error = {.status = MUSTER_PROTOCOL};
    if (header->number != MUSTER_OK && header->number <= UINT_MAX)
        error.status = mu_status_from_wire((unsigned)header->number);
    mu_hop_text(message, error.text);
    mu_group_break(group, header->sequence, &error);
}

/* A piece may come before the parent's reply does, but not before the call to the parent. */
static bool is_in_turn(const muster_group *group, const mu_group_header *header) {
    if (header->topic == MU_TOPIC_TREE)
        return mu_tree_expects(group, header);
    const mu_collective *current = mu_group_current(group);
    return header->sender == mu_rank_before(group->rank, group->size) && current &&
           current->sequence == header->sequence && current->stage != MU_COLLECTIVE_COLLECTING &&
           !mu_tree_carries(current);
}

static void admit(muster_group *group, const mu_group_header *header, mu_request *request) {
    bool broken = header->sequence >= group->broken_from;
    mu_hop *hop = broken ? NULL : mu_hop_new(group, header);
    if (!hop) {
        if (!broken)
            mu_group_starve(group, header->sequence);
        refuse(request, &group->failure);
        return;
    }
    muster_defer(request, NULL, NULL);
    hop->request = request;
    if (header->topic == MU_TOPIC_INQUIRY) {
        mu_inquiry_receive(hop);
    } else if (is_in_turn(group, header)) {
        mu_list_remove(&hop->node);
        mu_list_append(&group->inbox, &hop->node);
    } else {
        const mu_collective *current = mu_group_current(group);
        hop->header.sequence = current ? current->sequence : group->started;
        mu_hop_reject(hop, "a message out of turn");
    }
}

static void dispatch(muster_group *group, const mu_group_header *header, mu_request *request) {
    const mu_neighbour *sender = mu_group_neighbour(group, header->sender);
    if (!sender || strcmp(sender->name, request->peer->name) != 0) {
        mu_request_fail(request, MUSTER_PROTOCOL, 0, "the caller is not that neighbour");
        return;
    }
    group->references++;
    if (header->topic == MU_TOPIC_FAILURE)
        hear_failure(group, header, &request->parcel.message);
    else
        admit(group, header, request);
    mu_group_advance(group);
    mu_group_unref(group);
}

/* A group that is still forming has no id. */
static muster_group *find(muster_agent *agent, uint64_t id) {
    mu_list_each (node, &agent->groups)
        if (id && mu_group_of(node)->id == id)
            return mu_group_of(node);
    return NULL;
}

static void serve(muster_request *request, void *context) {
    muster_agent *agent = context;
    const muster_message *message = muster_request_message(request);
    mu_group_header header;
    bool legible = mu_group_header_decode(&header, message->body, message->body_size);
    mu_runtime_lock(agent->runtime);
    muster_group *group = legible ? find(agent, header.group) : NULL;
    if (group) {
        dispatch(group, &header, request);
    } else if (legible) {
        mu_error why;
        mu_group_describe_freeing(&agent->core, &why);
        refuse(request, &why);
    } else {
        mu_request_fail(request, MUSTER_PROTOCOL, 0, "that is not a message of a collective");
    }
    mu_runtime_exit(agent->runtime);
}

muster_status mu_reception_open(muster_agent *agent, mu_error *error) {
    mu_core *core = &agent->core;
    if (agent->serves_groups)
        return MUSTER_OK;
    if (mu_function_add(core, MU_GROUP_FUNCTION, serve, agent,
                        &(muster_handler_options){.mode = MUSTER_INLINE}, error) != MUSTER_OK)
        return error->status;
    mu_function_find(core, MU_GROUP_FUNCTION, strlen(MU_GROUP_FUNCTION), false, error)->brief =
        true;
    agent->serves_groups = true;
    return MUSTER_OK;
}
