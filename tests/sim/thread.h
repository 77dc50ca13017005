/* A simulated thread of a worker: one of the user's, or a handler thread with its task. It runs in
 * steps, each of which takes no time and ends by sleeping, waiting or ending the thread. */
#ifndef SIM_THREAD_H
#define SIM_THREAD_H

#include "tests/sim/worker.h"

typedef struct sim_thread sim_thread;
typedef struct sim_call sim_call;
typedef void (*sim_step)(sim_thread *thread);

/* The slots whose serial function is waiting, or may be, for a call. */
typedef struct sim_chain {
    uint64_t slots;
    int last;
} sim_chain;

typedef enum sim_habit {
    SIM_ORDINARY_CALLS,
    SIM_LATE_CALLS, /* paced to fall among the votes of a shutdown */
    SIM_FLOOD,      /* large, to one peer, without a pause */
} sim_habit;

struct sim_thread {
    sim_worker *worker;
    mu_list node;
    mu_timer timer;
    sim_waiter waiter;
    sim_step next;
    const char *awaited; /* NULL unless it waits in Muster */
    mu_task *task;       /* or NULL */
    bool *exclusion;     /* a flag that is raised while it runs, or NULL */

    /* The calls that it makes. */
    sim_habit habit;
    int calls_left, depth;
    sim_chain chain;
    sim_call *latest;
    mu_list futures;
    sim_step after_calls;

    sim_call *subject; /* the call that it serves */

    /* For holder.c. */
    struct sim_handle *handle;
    mu_request *request;
};

/* The thread whose task is being started, for a handler or callback to give it a next step. Without
 * one, the task ends soon. */
extern sim_thread *sim_task_thread;

sim_thread *sim_thread_new(sim_worker *worker);
void sim_thread_sleep(sim_thread *thread, mu_time delay, sim_step next);
void sim_thread_await(sim_thread *thread, mu_event *event, const char *what, sim_step next);
void sim_thread_end(sim_thread *thread);

/* For a wait whose event has another watcher, which then wakes the thread's waiter. */
void sim_thread_block(sim_thread *thread, const char *what, sim_step next);

/* Starts whatever the scheduler allows. */
void sim_thread_run_tasks(sim_worker *worker);

#endif
