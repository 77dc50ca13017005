/* Whether a failed worker is started again, and when. On the loop's thread. */
#ifndef MU_CLI_RUN_RESTART_H
#define MU_CLI_RUN_RESTART_H

#include "blame.h"

/* Reports the failure and schedules a restart. Returns false, in silence, if none is left. */
bool mu_restart(mu_worker *worker, const mu_failure *failure);

#endif
