#include "rpc/collective/inquiry.h"

#include <stdio.h>

#include "rpc/collective/ring.h"
#include "rpc/collective/tree.h"

/* Together these bring findings in time for a slow wait's first line in the log. */
#define FIRST_INQUIRY (2500 * MU_MILLISECOND)
#define PATIENCE (2 * MU_SECOND)

/* Each member waits less than the one that asked it, so that the last is the first to give up. A
 * question that goes round and round the ring ends when it has no more time than this. */
#define LEAST_PATIENCE (100 * MU_MILLISECOND)

static int awaited_rank(const mu_collective *collective) {
    const muster_group *group = collective->group;
    if (collective->stage == MU_COLLECTIVE_COLLECTING)
        return mu_tree_missing_child(collective);
    if (collective->stage == MU_COLLECTIVE_AGREEING)
        return mu_tree_parent(group->rank);
    mu_list_each (node, &group->hops)
        if (mu_hop_of(node)->call && mu_hop_of(node)->header.topic == MU_TOPIC_PIECE)
            return mu_rank_after(group->rank, group->size);
    return mu_rank_before(group->rank, group->size);
}

void mu_inquiry_explain(const muster_group *group, char text[MU_ERROR_SIZE]) {
    if (*group->findings)
        snprintf(text, MU_ERROR_SIZE, "%s", group->findings);
    else
        snprintf(text, MU_ERROR_SIZE, "\"%s\" is waiting to hear from \"%s\"", group->core->name,
                 mu_group_neighbour(group, awaited_rank(mu_group_current(group)))->name);
}

static void read_findings(const mu_call *call, char text[MU_ERROR_SIZE]) {
    if (call->outcome.status == MUSTER_OK)
        mu_hop_text(&call->reply.message, text);
    else if (call->outcome.status == MUSTER_TIMED_OUT && !call->outcome.code)
        snprintf(text, MU_ERROR_SIZE, "worker \"%s\" does not answer", call->worker);
    else
        snprintf(text, MU_ERROR_SIZE, "%s", call->outcome.detail);
}

static bool ask(mu_hop *hop, mu_time patience, void (*on_reply)(mu_hop *, const mu_call *)) {
    mu_error ignored;
    hop->on_reply = on_reply;
    hop->tolerates_failure = true;
    return mu_hop_call(hop, awaited_rank(mu_group_current(hop->group)),
                       &(mu_load){.timeout = patience}, &ignored) == MUSTER_OK;
}

/* Being asked. */

static void answer(mu_hop *hop, const char *text) {
    mu_hop_answer(hop, text, strlen(text), false);
}

static void pass_back(mu_hop *hop, const mu_call *call) {
    char text[MU_ERROR_SIZE];
    read_findings(call, text);
    answer(hop, text);
}

void mu_inquiry_receive(mu_hop *hop) {
    const muster_group *group = hop->group;
    const mu_collective *current = mu_group_current(group);
    mu_time left = mu_time_min(hop->request->deadline - mu_core_now(group->core), PATIENCE);
    char text[MU_ERROR_SIZE];
    if (hop->header.sequence >= group->started) {
        snprintf(text, sizeof text, "worker \"%s\" (rank %d in the group) has not started it",
                 group->core->name, group->rank);
        answer(hop, text);
    } else if (!current || current->sequence > hop->header.sequence || left < LEAST_PATIENCE ||
               !ask(hop, left - left / 8, pass_back)) {
        answer(hop, "all members have started it, and its data is still on the way");
    }
}

/* Asking. */

static void fail_if_overdue(muster_group *group) {
    mu_list_each (node, &group->collectives) {
        const mu_collective *collective = mu_container(node, mu_collective, node);
        if (!collective->overdue)
            continue;
        char facts[MU_ERROR_SIZE];
        mu_error error;
        mu_inquiry_explain(group, facts);
        mu_error_set(&error, MUSTER_TIMED_OUT, "timed out after %g s on \"%s\": %s",
                     mu_time_seconds(collective->future->deadline - collective->future->started),
                     group->core->name, facts);
        mu_group_break(group, collective->sequence, &error);
        return;
    }
}

static bool owes_a_call(const mu_collective *collective, int rank) {
    const muster_group *group = collective->group;
    if (collective->stage == MU_COLLECTIVE_COLLECTING)
        return rank == mu_tree_missing_child(collective);
    return collective->expected && rank == mu_rank_before(group->rank, group->size);
}

static void conclude(mu_hop *hop, const mu_call *call) {
    muster_group *group = hop->group;
    const mu_collective *current = mu_group_current(group);
    bool relevant = current && current->sequence == hop->header.sequence;
    bool refused = call->outcome.code == MU_GROUP_VERDICT;
    /* Any other neighbour may have done its part before it freed the group. */
    if (relevant && refused && owes_a_call(current, hop->neighbour)) {
        mu_error error;
        mu_error_set(&error, call->outcome.status, "%s", call->outcome.detail);
        mu_hop_fail(hop, &error);
    } else {
        if (relevant && !refused)
            read_findings(call, group->findings);
        mu_hop_settle(hop);
    }
    fail_if_overdue(group);
}

static bool inquire(muster_group *group) {
    mu_hop *hop =
        mu_hop_new(group, &(mu_group_header){.topic = MU_TOPIC_INQUIRY,
                                             .sequence = mu_group_current(group)->sequence});
    bool asked = hop && ask(hop, PATIENCE, conclude);
    if (hop && !asked)
        mu_hop_settle(hop);
    return asked;
}

static void schedule(mu_collective *collective, mu_time delay) {
    mu_core *core = collective->group->core;
    mu_timer_start(core->host.agenda, &collective->timer,
                   mu_time_min(delay, collective->future->deadline - mu_core_now(core)));
}

static void on_timer(mu_timer *timer) {
    mu_collective *collective = mu_container(timer, mu_collective, timer);
    muster_group *group = collective->group;
    mu_time now = mu_core_now(group->core);
    collective->overdue = now >= collective->future->deadline;
    if (!collective->overdue)
        schedule(collective, mu_log_interval(now - collective->future->started));
    if ((collective->overdue || collective == mu_group_current(group)) && !inquire(group))
        fail_if_overdue(group);
}

void mu_inquiry_watch(mu_collective *collective) {
    mu_timer_init(&collective->timer, on_timer);
    schedule(collective, FIRST_INQUIRY);
}
