/* This host's processes: starting them, signalling them, and learning of their ends. On the loop's
 * thread.
 *
 * waitpid(-1) walks every child, so a worker is reaped by its id when SIGCHLD names it or its
 * standard error closes. Signals merge and descriptors get inherited, so a sweep follows, but one
 * for a burst of exits. */
#ifndef MU_CLI_RUN_WORKERS_H
#define MU_CLI_RUN_WORKERS_H

#include "identity.h"
#include "names.h"
#include "spawner.h"

typedef enum mu_worker_state {
    MU_WORKER_PENDING, /* to be started, for the first time or again */
    MU_WORKER_RUNNING,
    MU_WORKER_ENDED,
} mu_worker_state;

typedef struct mu_worker {
    struct mu_workers *workers;
    mu_identity identity;
    mu_worker_state state;
    int restarts;
    pid_t pid;
    int wait_status;
    bool was_dying;             /* at mu_workers_note_dying() */
    uint64_t ended_at;          /* by uv_hrtime(): the first sign of its end */
    struct mu_attempt *attempt; /* the latest */
    struct mu_worker *next_in_bucket;
} mu_worker;

/* Its owner sets the fields down to `context` before mu_workers_init(). */
typedef struct mu_workers {
    const mu_order *order;
    const mu_hosting *hosting;
    mu_spawner *spawner;
    mu_output *output;
    void (*on_exit)(void *context, mu_worker *worker);
    void (*on_cannot_start)(void *context, int status, const char *cause);
    void (*on_reaped)(void *context); /* after any children have gone, workers or not */
    void *context;

    mu_environment environment;
    mu_worker *all;
    mu_worker **buckets; /* of those that run, by process id */
    int count, pending, running;
    int next; /* the first that has had no turn to start */
    uv_idle_t starter;
    uv_timer_t sweep;
} mu_workers;

/* Starts the workers over the loop's coming turns. Returns false without memory. The loop's owner
 * closes the handles before it destroys this. */
bool mu_workers_init(mu_workers *workers, uv_loop_t *loop, int first_rank);
void mu_workers_destroy(mu_workers *workers);

/* Kills what is left of an ended worker's process group, and starts it again after a while. */
void mu_workers_restart(mu_worker *worker, uint64_t milliseconds);

/* In these, `replica` may be MU_ALL_REPLICAS. Withdrawing gives up those that are pending. */
void mu_workers_withdraw(mu_workers *workers, int replica);
void mu_workers_signal_groups(const mu_workers *workers, int replica, int number);
mu_names mu_workers_running(const mu_workers *workers, int replica);

/* Notes those that have failed but are yet to be reaped, and later says whether any still is. A
 * worker that has made another fail by dying is among them, however slowly it exits. */
void mu_workers_note_dying(mu_workers *workers, int replica);
bool mu_workers_have_dying(const mu_workers *workers, int replica);

/* Reaches the workers alone, and not their process groups. */
void mu_workers_signal(const mu_workers *workers, int number);

/* Those that a signal has stopped. */
mu_names mu_workers_suspended(const mu_workers *workers);

void mu_workers_on_sigchld(mu_workers *workers, pid_t pid);

/* Reaps every child that has ended. Calls `on_exit`, but not `on_reaped`. */
void mu_workers_sweep(mu_workers *workers);

/* The same on the loop's next turn, and with `on_reaped`. */
void mu_workers_sweep_soon(mu_workers *workers);

#endif
