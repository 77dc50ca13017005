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
    bool forms_group;
} mu_barrier;

/* `workers` is NULL for the whole job. A barrier that forms a `group` is logged under that name,
 * and its error is the cause alone; otherwise that is NULL. */
void mu_barrier_start(mu_barrier *barrier, mu_core *core, const char *name, const char *group,
                      const char *const *workers, size_t worker_count, mu_time timeout);

#endif
