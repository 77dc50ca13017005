/* An agent's life, on the user's thread: it is made, joins, departs and is freed. Each step
 * concerns the parts that are built on rpc/agent, so this folder lies above them. */
#ifndef MU_LIFE_LIFE_H
#define MU_LIFE_LIFE_H

#include "rpc/agent/agent.h"

/* With the settings and the token in place, starts the runtime and readies the rest. */
muster_status mu_agent_start(muster_agent *agent, mu_error *error);

#endif
