/* One worker's arrival at a named barrier. */
#ifndef MU_CORE_BARRIER_H
#define MU_CORE_BARRIER_H

#include "rpc/core/wait.h"

/* Stays in place until it is done. */
typedef struct mu_barrier {
    mu_errand errand;
    mu_wait wait;
    mu_event done;
    mu_error error;
} mu_barrier;

/* `workers` is NULL for the whole job. */
void mu_barrier_start(mu_barrier *barrier, mu_core *core, const char *name,
                      const char *const *workers, size_t worker_count, mu_time timeout);

#endif
