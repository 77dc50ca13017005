/* What `muster run` was asked to start. Fixed before any thread or worker starts. */
#ifndef MU_CLI_RUN_ORDER_H
#define MU_CLI_RUN_ORDER_H

#include <limits.h>
#include <string.h>

#include "../placement/placement.h"
#include "output.h"

enum {
    MU_MAX_WORKERS = 1 << 20,
    MU_ANY_RANK = -1,
    MU_ALL_REPLICAS = -1,
    MU_JOB_SUFFIX = 10, /* room in a job's name for a replica's number, or for "+launchers" */
};

typedef enum mu_on_failure {
    MU_FAILURE_UNSET,
    MU_FAILURE_STOPS,
    MU_FAILURE_CONTINUES,
} mu_on_failure;

typedef struct mu_order {
    mu_demand demand;
    mu_placement placement;
    mu_host *host;    /* this one */
    int worker_count; /* on this host, of all replicas */
    int first_rank;   /* what the seats' ranks count from, or MU_ANY_RANK */
    int world_size;   /* 0 for an elastic job */
    char path[PATH_MAX];
    char **arguments; /* of the workers whose role has no command */

    const char *job;
    const char *store;      /* NULL for one on loopback, or for the outer launcher's way */
    bool store_by_variable; /* MUSTER_STORE gave it */
    bool meets_under_outer; /* the outer launcher brings the hosts to a store */
    double join_timeout;    /* for the other hosts to come */

    mu_on_failure on_failure;
    int max_restarts; /* of each worker */
    double grace;     /* seconds between asking workers to stop and killing them */
    mu_labelling labelling;
    const char *log_folder; /* or NULL */

    /* Why this host cannot do its part, for the other hosts to be told. */
    const char *obstacle;
    int obstacle_status;
} mu_order;

static inline bool mu_order_spans_hosts(const mu_order *order) {
    return order->demand.host_count > 1;
}

/* `url` for the library's options: NULL if it is MUSTER_STORE, so that an error names that. */
static inline const char *mu_order_store_option(const mu_order *order, const char *url) {
    return order->store_by_variable && url == order->store ? NULL : url;
}

/* Otherwise workers are named by rank, which an elastic job settles late. */
static inline bool mu_order_has_roles(const mu_order *order) {
    return order->demand.role_count > 1 || strcmp(order->demand.roles->name, "worker") != 0;
}

static inline bool mu_order_uses_gpus(const mu_order *order) {
    for (int i = 0; i < order->demand.role_count; i++)
        if (order->demand.roles[i].gpus)
            return true;
    return false;
}

#endif
