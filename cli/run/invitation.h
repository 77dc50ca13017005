/* Tells the user which command brings more workers into a running job. On the loop's thread. */
#ifndef MU_CLI_RUN_INVITATION_H
#define MU_CLI_RUN_INVITATION_H

#include "hosting.h"
#include "workers.h"

/* For an elastic job: the ranks here, how to add to them, and from where. */
void mu_invite_workers(const mu_workers *workers);

/* For a job of fixed size: how to start another in this worker's place. */
void mu_invite_replacement(const mu_worker *worker);

#endif
