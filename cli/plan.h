/* What `muster run` was asked to start. */
#ifndef MU_CLI_PLAN_H
#define MU_CLI_PLAN_H

#include <limits.h>

#include "output.h"

typedef struct mu_plan {
    int worker_count;
    char path[PATH_MAX];
    char **arguments;
    const char *job;
    const char *store; /* NULL for one on loopback */
    mu_labelling labelling;
    double grace; /* seconds between asking workers to stop and killing them */
} mu_plan;

#endif
