/* Looks for any arrangement at all, where no greedy pass found one. The problem holds bin packing,
 * so the search is bounded: by steps and not by time, which keeps it deterministic. */
#ifndef MU_CLI_PLACEMENT_SEARCH_H
#define MU_CLI_PLACEMENT_SEARCH_H

#include "placement.h"

enum {
    MU_SEARCH_STEPS = 1000000
};

typedef enum mu_search_result {
    MU_SEARCH_FOUND,
    MU_SEARCH_EXHAUSTED, /* there is none */
    MU_SEARCH_GAVE_UP,
} mu_search_result;

/* If it finds one, sets the replica, role, host and first device of every seat, in no order. */
mu_search_result mu_search(const mu_demand *demand, mu_seat *seats);

#endif
