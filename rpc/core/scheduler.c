#include "rpc/core/scheduler.h"

/* Marks a lane's entry as a strand's turn rather than a task. */
static const mu_task_ops turn_ops;

static mu_task *task_of(mu_list *node) {
    return mu_container(node, mu_task, node);
}

void mu_scheduler_init(mu_scheduler *scheduler, int handler_threads, int max_threads) {
    *scheduler = (mu_scheduler){.handler_threads = handler_threads, .max_threads = max_threads};
    for (int lane = 0; lane < MU_LANE_COUNT; lane++)
        mu_list_init(&scheduler->lanes[lane]);
}

void mu_strand_init(mu_strand *strand) {
    *strand = (mu_strand){.turn = {.ops = &turn_ops, .strand = strand}};
    mu_list_init(&strand->turn.node);
    mu_list_init(&strand->tasks);
}

/* A strand always takes a reserve thread, because a nested request may be anywhere in its queue. */
static void offer_turn(mu_scheduler *scheduler, mu_strand *strand) {
    if (!strand->running && !mu_list_empty(&strand->tasks) && !mu_list_linked(&strand->turn.node))
        mu_list_append(&scheduler->lanes[MU_LANE_RESERVE], &strand->turn.node);
}

void mu_scheduler_withdraw(mu_task *task) {
    mu_list_remove(&task->node);
    if (task->strand && mu_list_empty(&task->strand->tasks))
        mu_list_remove(&task->strand->turn.node);
}

/* Only a nested request is ever refused: nothing that holds a thread waits for the others. */
static void refuse(mu_task *task, bool reentry) {
    if (task->lane != MU_LANE_RESERVE || !task->ops->refuse)
        return;
    mu_scheduler_withdraw(task);
    task->ops->refuse(task, reentry);
}

/* A serial task's own token ends its chain. */
static bool reenters(const mu_task *task) {
    const mu_task *running = task->strand->running;
    if (!task->strand->blocked || !running->chain_length)
        return false;
    for (size_t i = 0; i < task->chain_length; i++)
        if (task->chain[i] == running->chain[running->chain_length - 1])
            return true;
    return false;
}

/* With every thread waiting, none may ever come free for what they wait for. */
static bool jammed(const mu_scheduler *scheduler) {
    return scheduler->blocked >= scheduler->max_threads;
}

static void refuse_reserve(mu_scheduler *scheduler) {
    mu_list_each (node, &scheduler->lanes[MU_LANE_RESERVE]) {
        mu_task *task = task_of(node);
        if (task->ops != &turn_ops) {
            refuse(task, false);
            continue;
        }
        mu_list_each (queued, &task->strand->tasks)
            refuse(task_of(queued), false);
    }
}

static mu_list *queue_of(mu_scheduler *scheduler, const mu_task *task) {
    return task->strand ? &task->strand->tasks : &scheduler->lanes[task->lane];
}

static void admit(mu_scheduler *scheduler, mu_task *task) {
    if (task->strand)
        offer_turn(scheduler, task->strand);
    if (task->strand && reenters(task))
        refuse(task, true);
    else if (jammed(scheduler))
        refuse(task, false);
}

void mu_scheduler_post(mu_scheduler *scheduler, mu_task *task) {
    mu_list_append(queue_of(scheduler, task), &task->node);
    admit(scheduler, task);
}

void mu_scheduler_post_first(mu_scheduler *scheduler, mu_task *task) {
    mu_list_prepend(queue_of(scheduler, task), &task->node);
    admit(scheduler, task);
}

static bool begin(mu_task *task) {
    return !task->ops->begin || task->ops->begin(task);
}

/* The strand counts as busy during `begin`, which may post to it. */
static mu_task *take_turn(mu_strand *strand) {
    for (mu_list *node; (node = mu_list_pop(&strand->tasks));) {
        strand->running = task_of(node);
        if (begin(strand->running))
            return strand->running;
    }
    strand->running = NULL;
    return NULL;
}

mu_task *mu_scheduler_take(mu_scheduler *scheduler) {
    for (mu_lane lane; (lane = mu_scheduler_open_lane(scheduler)) != MU_LANE_COUNT;) {
        mu_task *task = task_of(mu_list_pop(&scheduler->lanes[lane]));
        scheduler->reserve_went_last = lane == MU_LANE_RESERVE;
        if (task->ops == &turn_ops)
            task = take_turn(task->strand);
        else if (!begin(task))
            task = NULL;
        if (task) {
            scheduler->running++;
            return task;
        }
    }
    return NULL;
}

mu_task *mu_scheduler_take_inline(mu_scheduler *scheduler) {
    while (mu_scheduler_ready_inline(scheduler)) {
        mu_task *task = task_of(mu_list_pop(&scheduler->lanes[MU_LANE_INLINE]));
        if (begin(task)) {
            scheduler->running_inline = true;
            return task;
        }
    }
    return NULL;
}

void mu_scheduler_finish(mu_scheduler *scheduler, mu_task *task) {
    if (mu_task_is_inline(task))
        scheduler->running_inline = false;
    else
        scheduler->running--;
    if (task->strand) {
        task->strand->running = NULL;
        offer_turn(scheduler, task->strand);
    }
    task->ops->end(task);
}

void mu_scheduler_block(mu_scheduler *scheduler, mu_task *task) {
    if (task->strand) {
        task->strand->blocked = true;
        mu_list_each (node, &task->strand->tasks)
            if (reenters(task_of(node)))
                refuse(task_of(node), true);
    }
    mu_scheduler_pause(scheduler);
}

void mu_scheduler_pause(mu_scheduler *scheduler) {
    scheduler->blocked++;
    if (jammed(scheduler))
        refuse_reserve(scheduler);
}

void mu_scheduler_unblock(mu_scheduler *scheduler, mu_task *task) {
    scheduler->blocked--;
    if (task->strand)
        task->strand->blocked = false;
}

bool mu_scheduler_idle(const mu_scheduler *scheduler) {
    for (int lane = 0; lane < MU_LANE_COUNT; lane++)
        if (!mu_list_empty(&scheduler->lanes[lane]))
            return false;
    return !scheduler->running && !scheduler->running_inline;
}
