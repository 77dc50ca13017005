/* The slow round of the peers: closes idle pipes, and finds pipes and peers that have gone quiet
 * while something is in progress. It runs only while there is something to look at. */
#ifndef MU_CORE_PATROL_H
#define MU_CORE_PATROL_H

#include "rpc/core/core.h"

void mu_patrol_init(mu_core *core);
void mu_patrol_start(mu_core *core);

/* How long a peer may say nothing. It is above the liveness timeout, so that a frozen worker is
 * reported by the store as dead, and not by us as unreachable. */
mu_time mu_patrol_patience(const mu_core *core);

#endif
