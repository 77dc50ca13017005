/* The real store service, in a simulated process of its own. */
#ifndef SIM_STORE_H
#define SIM_STORE_H

#include "tests/sim/host.h"

void sim_store_start(void);

/* May be repeated. */
void sim_store_stop(void);

sim_host *sim_store_host(void);

#endif
