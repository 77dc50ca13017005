/* The job's processes: starting them, signalling them, and learning of their ends. On the loop's
 * thread.
 *
 * waitpid(-1) walks every child, so a worker is reaped by its id when SIGCHLD names it or its
 * standard error closes. Signals merge and descriptors get inherited, so a sweep follows, but one
 * for a burst of exits. */
#ifndef MU_CLI_RUN_WORKERS_H
#define MU_CLI_RUN_WORKERS_H

#include "../environment.h"
#include "order.h"
#include "spawner.h"

typedef struct mu_worker {
    struct mu_workers *workers;
    char name[20];
    int rank;
    pid_t pid;
    bool running;
    int wait_status;
    uint64_t ended_at; /* by uv_hrtime(): the first sign of its end */
    mu_stream out, errors;
    struct mu_worker *next_in_bucket;
} mu_worker;

/* Its owner sets the fields down to `context` before mu_workers_init(). */
typedef struct mu_workers {
    const mu_order *order;
    mu_spawner *spawner;
    mu_output *output;
    mu_environment *environment;
    int first_rank; /* may be set later, but before any worker starts */
    void (*on_exit)(void *context, const mu_worker *worker);
    void (*on_reaped)(void *context); /* after any children have gone, workers or not */
    void *context;

    mu_worker *all;
    mu_worker **buckets; /* by process id */
    int started, running;
    uv_timer_t sweep;
} mu_workers;

/* Returns false without memory. The loop's owner closes the handles before it destroys this. */
bool mu_workers_init(mu_workers *workers, uv_loop_t *loop);
void mu_workers_destroy(mu_workers *workers);

/* Returns 0, or says why it could not and returns an exit status. */
int mu_workers_start_next(mu_workers *workers);

/* The first reaches the workers alone, the second their process groups. */
void mu_workers_signal(const mu_workers *workers, int number);
void mu_workers_signal_groups(const mu_workers *workers, int number);

void mu_workers_on_sigchld(mu_workers *workers, pid_t pid);

/* Reaps every child that has ended. Calls `on_exit`, but not `on_reaped`. */
void mu_workers_sweep(mu_workers *workers);

/* Names those that run, as in "worker0, worker3, worker4 and 5 more". Returns `text`. */
const char *mu_workers_list_running(const mu_workers *workers, char *text, size_t capacity);

#endif
