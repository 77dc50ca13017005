/* What `muster run` was asked to start. */
#ifndef MU_CLI_RUN_ORDER_H
#define MU_CLI_RUN_ORDER_H

#include <limits.h>

#include "output.h"

enum {
    MU_MAX_WORKERS = 1 << 20,
    MU_ANY_RANK = -1,
};

typedef enum mu_on_failure {
    MU_FAILURE_UNSET,
    MU_FAILURE_STOPS,
    MU_FAILURE_CONTINUES,
} mu_on_failure;

typedef struct mu_order {
    int worker_count;
    int first_rank; /* or MU_ANY_RANK */
    int world_size; /* 0 for an elastic job */
    mu_on_failure on_failure;
    char path[PATH_MAX];
    char **arguments;
    const char *job;
    const char *store; /* NULL for one on loopback */
    mu_labelling labelling;
    double grace; /* seconds between asking workers to stop and killing them */
} mu_order;

#endif
