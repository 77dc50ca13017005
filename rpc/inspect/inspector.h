/* An inspector is an agent that visits its job instead of joining it. */
#ifndef MU_INSPECT_INSPECTOR_H
#define MU_INSPECT_INSPECTOR_H

#include <muster/inspect.h>

#include "rpc/agent/agent.h"

struct muster_inspector {
    muster_agent agent;
};

/* Unlocked; blocks. Hands the store's survey to `take`, unless the job has no live worker. */
muster_status mu_inspector_ask(muster_inspector *inspector, mu_time timeout, mu_answer_taker take,
                               void *context, mu_error *error);

#endif
