/* Seats workers in one pass, without second thoughts. This is where the policies are. */
#ifndef MU_CLI_PLACEMENT_GREEDY_H
#define MU_CLI_PLACEMENT_GREEDY_H

#include "placement.h"

typedef enum mu_pass {
    MU_PASS_PACK_REPLICAS, /* one replica after another: the fewest hosts for each */
    MU_PASS_PACK_ROLES,    /* one role after another, for all replicas at once */
    MU_PASS_SPREAD,        /* the same order, but one worker to each host in turn */
} mu_pass;

/* Where a pass ran out of room. */
typedef struct mu_impasse {
    const mu_role *role;
    int seated; /* of that role, in all replicas */
} mu_impasse;

/* Sets the replica, role, host and first device of every seat, in no order; or `impasse`. */
bool mu_greedy(const mu_demand *demand, mu_pass pass, mu_seat *seats, mu_impasse *impasse);

#endif
