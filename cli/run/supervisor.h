/* The life of this host's part of a job, from the first worker's start to the last byte of output.
 * On the loop's thread.
 *
 *   RUNNING -- all exit 0 --> LINGERING --+--> STOPPING --> KILLING
 *      +-- a failure or a signal, on -----+
 *          any host, or output closes
 *
 * It stays in RUNNING through failures that leave others to go on. Any phase gives way to PARTING
 * as soon as no worker and no stray is left, and that to FLUSHING when the other hosts are done. */
#ifndef MU_CLI_RUN_SUPERVISOR_H
#define MU_CLI_RUN_SUPERVISOR_H

#include "fellows.h"
#include "reminder.h"
#include "replicas.h"
#include "strays.h"

typedef enum mu_phase {
    MU_PHASE_RUNNING,   /* and starting workers, until all have been */
    MU_PHASE_LINGERING, /* strays get a moment to end by themselves */
    MU_PHASE_STOPPING,
    MU_PHASE_KILLING,
    MU_PHASE_PARTING,
    MU_PHASE_FLUSHING,
} mu_phase;

/* Its owner sets up the first six fields, with the callbacks below and this as their context. */
typedef struct mu_supervisor {
    mu_workers workers;
    mu_replicas replicas;
    mu_output output;
    mu_strays strays;
    mu_hosting hosting;
    mu_fellows fellows;

    mu_phase phase;
    int status;             /* the launcher's own; the first cause to set it stands */
    int blamed_replica;     /* the one that set it, or MU_ALL_REPLICAS */
    mu_failure suspect;     /* of the first failures, in a job that continues */
    uint64_t failed_at;     /* by uv_hrtime(): the first of them */
    mu_bulletin bad_ending; /* the first from another host */
    int stop_signal;        /* the first that asked the job to end, on any host */
    int interruption;       /* the same, on this host */
    uint64_t interrupted_at;
    bool strays_asked;
    int signal_fd;
    uv_poll_t signals, news;
    uv_timer_t deadline; /* of the phase */
    mu_reminder reminder;
} mu_supervisor;

/* The signals that it acts on, ending with 0. */
extern const int mu_supervised_signals[];

void mu_supervisor_on_exit(void *context, mu_worker *worker);
void mu_supervisor_on_cannot_start(void *context, int status, const char *cause);
void mu_supervisor_on_reaped(void *context);
void mu_supervisor_on_verdict(void *context, int replica, const mu_failure *culprit);
void mu_supervisor_on_output(void *context);

/* Runs the loop until the job is over, and returns the exit status. `signal_fd` is a signalfd. */
int mu_supervisor_run(mu_supervisor *supervisor, uv_loop_t *loop, int signal_fd);

#endif
