/* Sets up what a launched job needs, runs it, and takes it all down again. */
#ifndef MU_CLI_RUN_LAUNCH_H
#define MU_CLI_RUN_LAUNCH_H

#include "order.h"

/* Returns the launcher's exit status. */
int mu_launch(const mu_order *order);

#endif
