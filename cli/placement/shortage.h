/* The arithmetic of a demand that does not fit, in words. */
#ifndef MU_CLI_PLACEMENT_SHORTAGE_H
#define MU_CLI_PLACEMENT_SHORTAGE_H

#include "greedy.h"
#include "search.h"

/* Returns false if a sum alone rules the demand out: of GPUs, of CPUs, or of one role's room. */
bool mu_shortage_check(const mu_demand *demand, mu_refusal *refusal);

/* For a demand that passes that check and still was not placed. */
void mu_shortage_explain(const mu_demand *demand, const mu_impasse *impasse,
                         mu_search_result result, mu_refusal *refusal);

#endif
