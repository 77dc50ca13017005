/* Which of several failures that came together was the cause of the others, and how to tell it. */
#ifndef MU_CLI_RUN_BLAME_H
#define MU_CLI_RUN_BLAME_H

#include "workers.h"

/* The likelier cause. `suspect` may be NULL. */
const mu_worker *mu_blame_choose(const mu_worker *suspect, const mu_worker *failed);

/* As a shell gives it: the exit code, or 128 plus the signal. */
int mu_blame_exit_status(const mu_worker *worker);

/* Says who failed and how, and then `sequel` if other workers are running. */
void mu_blame_report(const mu_worker *worker, const char *sequel);

#endif
