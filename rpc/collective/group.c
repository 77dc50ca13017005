#include "rpc/collective/group.h"

#include <stdio.h>
#include <stdlib.h>

#include "rpc/agent/agent.h"
#include "rpc/collective/inquiry.h"
#include "rpc/collective/reception.h"
#include "rpc/collective/ring.h"
#include "rpc/collective/tree.h"
#include "rpc/core/peer.h"

#define GRACE (2 * MU_SECOND)

const mu_neighbour *mu_group_neighbour(const muster_group *group, int rank) {
    for (size_t i = 0; i < group->neighbour_count; i++)
        if (group->neighbours[i].rank == rank)
            return &group->neighbours[i];
    return NULL;
}

/* Running collectives. */

static void dequeue(mu_collective *collective) {
    muster_group *group = collective->group;
    if (collective == mu_group_current(group))
        *group->findings = '\0';
    mu_list_remove(&collective->node);
    mu_timer_stop(group->core->host.agenda, &collective->timer);
}

static void finish(mu_collective *collective, const mu_error *failure) {
    mu_call_settle(collective->future, failure);
    mu_call_unref(collective->future);
    mu_core_end_work(collective->group->core);
    free(collective);
}

static void report_failures(muster_group *group) {
    mu_timer_stop(group->core->host.agenda, &group->grace);
    for (mu_list *node; (node = mu_list_pop(&group->failed));)
        finish(mu_container(node, mu_collective, node), &group->failure);
}

static void on_grace(mu_timer *timer) {
    report_failures(mu_container(timer, muster_group, grace));
}

void mu_group_advance(muster_group *group) {
    if (group->grace.armed && !group->notices)
        report_failures(group);
    mu_list_each (node, &group->collectives) {
        mu_collective *current = mu_container(node, mu_collective, node);
        if (current->stage == MU_COLLECTIVE_COLLECTING && !mu_tree_advance(current))
            return;
        if (current->stage == MU_COLLECTIVE_CIRCLING && !mu_circling_advance(current))
            return;
        if (current->stage != MU_COLLECTIVE_DONE)
            return;
        dequeue(current);
        finish(current, NULL);
    }
}

static void explain(mu_keeper *keeper, char text[MU_ERROR_SIZE]) {
    const mu_collective *collective = mu_container(keeper, mu_collective, keeper);
    const muster_group *group = collective->group;
    if (collective->sequence >= group->broken_from)
        snprintf(text, MU_ERROR_SIZE, "%s", group->failure.text);
    else
        mu_inquiry_explain(group, text);
}

static void abandon(mu_keeper *keeper, muster_status status, const char *detail) {
    const mu_collective *collective = mu_container(keeper, mu_collective, keeper);
    muster_group *group = collective->group;
    mu_error why;
    mu_error_set(&why, status, "worker \"%s\" cancelled it", group->core->name);
    mu_group_break(group, collective->sequence, &why);
    report_failures(group);
}

muster_status mu_group_start(muster_group *group, mu_collective *collective,
                             const mu_call_plan *plan, muster_future **future, mu_error *error) {
    if (mu_core_check_member(group->core, error) != MUSTER_OK)
        return error->status;
    bool broken = group->started >= group->broken_from;
    if (broken && !group->grace.armed)
        return mu_error_set(error, group->failure.status,
                            "%s; the group is broken, so form a new one", group->failure.text);
    collective->keeper = (mu_keeper){explain, abandon};
    collective->future = mu_call_promise(group->core, plan, &collective->keeper);
    if (!collective->future)
        return mu_error_no_memory(error);
    if (future) {
        *future = collective->future;
        collective->future->references++;
    }
    collective->group = group;
    collective->sequence = group->started++;
    mu_list_append(broken ? &group->failed : &group->collectives, &collective->node);
    mu_core_begin_own_work(group->core);
    if (!broken)
        mu_inquiry_watch(collective);
    return MUSTER_OK;
}

/* Breaking. */

/* The call is one-way, so it is heard even if this worker's farewell is right behind it. A
 * neighbour that cannot be told finds out when it next calls or inquires. */
static void tell(muster_group *group, int rank) {
    mu_hop *hop = mu_hop_new(group, &(mu_group_header){.topic = MU_TOPIC_FAILURE,
                                                       .sequence = group->broken_from,
                                                       .number = group->failure.status});
    mu_load load = {.data = group->failure.text,
                    .size = strlen(group->failure.text),
                    .timeout = group->core->host.settings->call_timeout,
                    .one_way = true};
    if (!hop)
        return;
    hop->tally = &group->notices;
    group->notices++;
    mu_error ignored;
    if (mu_hop_call(hop, rank, &load, &ignored) != MUSTER_OK)
        mu_hop_settle(hop);
}

static void drop_hops(muster_group *group, mu_list *hops) {
    mu_list_each (node, hops) {
        mu_hop *hop = mu_hop_of(node);
        if (hop->header.sequence >= group->broken_from && hop->header.topic != MU_TOPIC_FAILURE)
            mu_hop_drop(hop, &group->failure);
    }
}

static void break_here(muster_group *group, uint64_t sequence, const mu_error *why) {
    group->broken_from = sequence;
    group->failure = *why;
    drop_hops(group, &group->inbox);
    drop_hops(group, &group->hops);
    mu_list_each (node, &group->collectives) {
        mu_collective *collective = mu_container(node, mu_collective, node);
        if (collective->sequence < sequence)
            continue;
        dequeue(collective);
        mu_list_append(&group->failed, node);
    }
}

void mu_group_break(muster_group *group, uint64_t sequence, const mu_error *why) {
    if (sequence >= group->broken_from)
        return;
    break_here(group, sequence, why);
    for (size_t i = 0; i < group->neighbour_count; i++)
        tell(group, group->neighbours[i].rank);
    if (group->notices)
        mu_timer_start(group->core->host.agenda, &group->grace, GRACE);
    else
        report_failures(group);
}

bool mu_group_starve(muster_group *group, uint64_t sequence) {
    mu_error why;
    mu_error_set(&why, MUSTER_NO_MEMORY, "worker \"%s\" ran out of memory", group->core->name);
    mu_group_break(group, sequence, &why);
    return false;
}

bool mu_group_await(const mu_collective *collective, int rank) {
    const mu_neighbour *neighbour = mu_group_neighbour(collective->group, rank);
    if (!neighbour->gone)
        return true;
    mu_group_break(collective->group, collective->sequence, &neighbour->end);
    return false;
}

/* A neighbour's end matters only to a collective that still needs it: it may have done its part.
 * It takes effect in a task, behind any request in which the neighbour said why it gave up. */

static void run_task(mu_task *task) {
}

static void end_task(mu_task *task) {
    muster_group *group = mu_container(task, muster_group, task);
    group->task_posted = false;
    for (size_t i = 0; i < group->neighbour_count; i++)
        group->neighbours[i].gone = group->neighbours[i].end.status != MUSTER_OK;
    mu_group_advance(group);
    mu_group_unref(group);
}

static void on_peer_end(mu_observer *observer, const mu_peer *peer, const mu_error *why) {
    static const mu_task_ops ops = {.run = run_task, .end = end_task};
    muster_group *group = mu_container(observer, muster_group, observer);
    for (size_t i = 0; i < group->neighbour_count; i++) {
        mu_neighbour *neighbour = &group->neighbours[i];
        if (neighbour->end.status != MUSTER_OK || strcmp(neighbour->name, peer->name) != 0)
            continue;
        neighbour->end = *why;
        if (group->task_posted)
            return;
        group->task = (mu_task){.ops = &ops, .lane = MU_LANE_INLINE, .brief = true};
        group->task_posted = true;
        group->references++;
        mu_scheduler_post(group->core->host.scheduler, &group->task);
    }
}

/* Making and freeing. */

muster_group *mu_group_new(muster_agent *agent, const char *name, int rank, int size,
                           mu_error *error) {
    mu_list_each (node, &agent->groups) {
        if (!mu_group_of(node)->freed && strcmp(mu_group_of(node)->name, name) == 0) {
            mu_error_set(error, MUSTER_CONFLICT,
                         "this worker has a group of that name; free it, or choose another");
            return NULL;
        }
    }
    if (mu_reception_open(agent, error) != MUSTER_OK)
        return NULL;
    size_t room = 3; /* the parent, and the ring's two */
    for (int step = 1; step < mu_tree_span(rank, size); step *= 2)
        room++;
    muster_group *group = malloc(sizeof *group + room * sizeof(mu_neighbour));
    if (!group) {
        mu_error_no_memory(error);
        return NULL;
    }
    *group = (muster_group){.core = &agent->core,
                            .rank = rank,
                            .size = size,
                            .references = 1,
                            .observer.on_peer_end = on_peer_end,
                            .broken_from = MU_UNBROKEN};
    mu_name_copy(group->name, name);
    mu_list_init(&group->collectives);
    mu_list_init(&group->inbox);
    mu_list_init(&group->hops);
    mu_list_init(&group->failed);
    mu_timer_init(&group->grace, on_grace);
    mu_list_append(&agent->groups, &group->node);
    mu_list_append(&agent->core.observers, &group->observer.node);
    return group;
}

void mu_group_add_neighbour(muster_group *group, int rank, const muster_worker *worker) {
    mu_neighbour *neighbour = &group->neighbours[group->neighbour_count++];
    *neighbour = (mu_neighbour){.rank = rank};
    mu_name_copy(neighbour->name, worker->name);
    const mu_peer *peer = mu_peer_find(group->core, worker->name);
    neighbour->gone =
        !peer || peer->state != MU_PEER_LIVE || peer->incarnation != worker->incarnation;
    if (neighbour->gone)
        mu_error_set(&neighbour->end, MUSTER_DIED, "worker \"%s\" (rank %d) is gone", worker->name,
                     worker->rank);
}

static void destroy(muster_group *group) {
    mu_list_remove(&group->node);
    mu_list_remove(&group->observer.node);
    free(group);
}

void mu_group_unref(muster_group *group) {
    if (!--group->references)
        destroy(group);
}

void mu_group_describe_freeing(const mu_core *core, mu_error *why) {
    mu_error_set(why, MUSTER_CANCELLED, "worker \"%s\" has freed the group", core->name);
}

/* One that is idle tells nobody, since the others are most likely done with it too. */
void mu_group_free(muster_group *group) {
    mu_error why;
    mu_group_describe_freeing(group->core, &why);
    group->freed = true;
    if (!mu_list_empty(&group->collectives))
        mu_group_break(group, mu_group_current(group)->sequence, &why);
    else if (group->started < group->broken_from)
        break_here(group, group->started, &why);
    report_failures(group);
    mu_group_unref(group);
}

/* The core's stop has ended every collective, call and loan. Unanswered requests go with it. */
void mu_group_destroy_all(muster_agent *agent) {
    mu_list_each (node, &agent->groups) {
        mu_list_each (hop, &mu_group_of(node)->inbox)
            free(mu_hop_of(hop));
        destroy(mu_group_of(node));
    }
}
