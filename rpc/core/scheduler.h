/* Which piece of user code runs next: handlers, callbacks and notices. This is the policy alone;
 * whoever has threads takes tasks from it, under the agent's lock. */
#ifndef MU_CORE_SCHEDULER_H
#define MU_CORE_SCHEDULER_H

#include <stdint.h>

#include "rpc/base/list.h"

typedef enum mu_lane {
    MU_LANE_INLINE,   /* on any thread that drives the loop, one at a time; must not block */
    MU_LANE_ORDINARY, /* waits its turn for a handler thread */
    MU_LANE_RESERVE,  /* what others may be waiting for: may use the threads kept in reserve */
    MU_LANE_COUNT,
} mu_lane;

typedef struct mu_task mu_task;

typedef struct mu_task_ops {
    /* Locked; optional. False means that the task does not run after all, and `end` is not called.
     */
    bool (*begin)(mu_task *task);
    /* Unlocked: the user's code. */
    void (*run)(mu_task *task);
    /* Locked. May free the task, and its strand if that is idle. */
    void (*end)(mu_task *task);
    /* Locked; optional. The task could never start, for the reason given, and has been removed. */
    void (*refuse)(mu_task *task, bool reentry);
} mu_task_ops;

/* Tasks that run in order, one at a time. */
typedef struct mu_strand mu_strand;

struct mu_task {
    mu_list node;
    const mu_task_ops *ops;
    mu_lane lane;      /* not read if there is a strand */
    mu_strand *strand; /* or NULL */
    int *slow_runs;    /* how many of its kind were slow, in a row; NULL if any may be */
    bool brief;        /* the library's own inline code, for which no thread need stand by */

    /* The serial tasks, anywhere in the job, whose calls led to this one, itself included. */
    const uint64_t *chain;
    size_t chain_length;
};

struct mu_strand {
    mu_task turn; /* stands for the strand in the reserve lane */
    mu_list tasks;
    mu_task *running;
    bool blocked;
};

typedef struct mu_scheduler {
    mu_list lanes[MU_LANE_COUNT];
    int handler_threads, max_threads;
    int running; /* on handler threads */
    int blocked; /* of those, waiting in Muster */
    bool running_inline;
    bool reserve_went_last; /* the two lanes take turns */
} mu_scheduler;

void mu_scheduler_init(mu_scheduler *scheduler, int handler_threads, int max_threads);
void mu_strand_init(mu_strand *strand);

/* Queues a task, last or first. Either may refuse it before returning. */
void mu_scheduler_post(mu_scheduler *scheduler, mu_task *task);
void mu_scheduler_post_first(mu_scheduler *scheduler, mu_task *task);

/* Removes a task that has not been taken. */
void mu_scheduler_withdraw(mu_task *task);

/* Each gives a task that has begun, or NULL. Run it, then finish it. */
mu_task *mu_scheduler_take(mu_scheduler *scheduler);
mu_task *mu_scheduler_take_inline(mu_scheduler *scheduler);
void mu_scheduler_finish(mu_scheduler *scheduler, mu_task *task);

/* A running task starts waiting in Muster, for calls or for something else; and stops. */
void mu_scheduler_block(mu_scheduler *scheduler, mu_task *task);
void mu_scheduler_pause(mu_scheduler *scheduler);
void mu_scheduler_unblock(mu_scheduler *scheduler, mu_task *task);

/* Whether nothing is queued or running. */
bool mu_scheduler_idle(const mu_scheduler *scheduler);

static inline bool mu_task_is_inline(const mu_task *task) {
    return !task->strand && task->lane == MU_LANE_INLINE;
}

/* The lane from which a handler thread may take a task now, or MU_LANE_COUNT. */
static inline mu_lane mu_scheduler_open_lane(const mu_scheduler *scheduler) {
    int running = scheduler->running;
    bool reserve =
        !mu_list_empty(&scheduler->lanes[MU_LANE_RESERVE]) && running < scheduler->max_threads;
    bool ordinary = !mu_list_empty(&scheduler->lanes[MU_LANE_ORDINARY]) &&
                    running - scheduler->blocked < scheduler->handler_threads &&
                    running < scheduler->max_threads / 2;
    if (ordinary && (!reserve || scheduler->reserve_went_last))
        return MU_LANE_ORDINARY;
    return reserve ? MU_LANE_RESERVE : MU_LANE_COUNT;
}

static inline bool mu_scheduler_ready(const mu_scheduler *scheduler) {
    return mu_scheduler_open_lane(scheduler) != MU_LANE_COUNT;
}

static inline bool mu_scheduler_ready_inline(const mu_scheduler *scheduler) {
    return !scheduler->running_inline && !mu_list_empty(&scheduler->lanes[MU_LANE_INLINE]);
}

#endif
