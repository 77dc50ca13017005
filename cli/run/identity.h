/* Who a worker is: its names, and the variables that tell it its place. On the loop's thread. */
#ifndef MU_CLI_RUN_IDENTITY_H
#define MU_CLI_RUN_IDENTITY_H

#include "../environment.h"
#include "hosting.h"
#include "order.h"

typedef struct mu_identity {
    const mu_seat *seat;
    int rank, index;
    int host_rank, host_count;    /* among the hosts that its replica has workers on */
    char title[MU_MAX_TITLE + 1]; /* "ps0", or "replica2/ps0" where there are several */
} mu_identity;

/* Hands out the identities of this host's workers, in the order of their seats. Starts from zero,
 * but for the first two fields. */
typedef struct mu_roster {
    const mu_order *order;
    int first_rank;

    int next_seat;
    int surveyed; /* replicas whose hosts have been counted */
    int host_rank, host_count;
} mu_roster;

/* Returns false without memory. */
bool mu_roster_next(mu_roster *roster, mu_identity *identity);

/* Sets what all workers share, and hides what an outer launcher said. False without memory. */
bool mu_identity_describe_job(mu_environment *environment, const mu_order *order,
                              const mu_hosting *hosting);

/* Sets what is one worker's own. False without memory. */
bool mu_identity_describe(mu_environment *environment, const mu_order *order,
                          const mu_hosting *hosting, const mu_identity *identity);

#endif
