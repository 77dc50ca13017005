/* The life of a launched job, from the first worker's start to the last byte of output. On the
 * loop's thread.
 *
 *   RUNNING -- a worker fails --> SETTLING ---+
 *      +------ all exit 0 ------> LINGERING --+--> STOPPING --> KILLING
 *      +------ a signal, or output closes ----+
 *
 * A job that continues after failures stays in RUNNING through them.
 * Any phase gives way to FLUSHING as soon as no worker and no stray is left. */
#ifndef MU_CLI_RUN_SUPERVISOR_H
#define MU_CLI_RUN_SUPERVISOR_H

#include "hosting.h"
#include "strays.h"
#include "workers.h"

typedef enum mu_phase {
    MU_PHASE_RUNNING,   /* and starting workers, until all have been */
    MU_PHASE_SETTLING,  /* gathering the failures that came together with the first */
    MU_PHASE_LINGERING, /* strays get a moment to end by themselves */
    MU_PHASE_STOPPING,
    MU_PHASE_KILLING,
    MU_PHASE_FLUSHING,
} mu_phase;

/* Its owner sets up the first four fields, with the callbacks below and this as their context. */
typedef struct mu_supervisor {
    mu_workers workers;
    mu_output output;
    mu_strays strays;
    mu_hosting hosting;

    mu_phase phase;
    int status;               /* the launcher's own; the first cause to set it stands */
    const mu_worker *suspect; /* the likeliest cause of the first failures */
    uint64_t failed_at;       /* by uv_hrtime(): the first of them, in a job that continues */
    int interruption;         /* the first signal that asked the job to end */
    uint64_t interrupted_at;
    bool strays_asked;
    int signal_fd;
    uv_poll_t signals;
    uv_idle_t starter;
    uv_timer_t deadline; /* of the phase */
} mu_supervisor;

/* The signals that it acts on, ending with 0. */
extern const int mu_supervised_signals[];

void mu_supervisor_on_exit(void *context, const mu_worker *worker);
void mu_supervisor_on_reaped(void *context);
void mu_supervisor_on_output(void *context);

/* Runs the loop until the job is over, and returns the exit status. `signal_fd` is a signalfd. */
int mu_supervisor_run(mu_supervisor *supervisor, uv_loop_t *loop, int signal_fd);

#endif
