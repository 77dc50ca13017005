/* Threads and handlers that make objects, and use, pass on and free references to them, as
 * rpc/reference/public.c does. census.h judges the outcome. */
#ifndef SIM_HOLDER_H
#define SIM_HOLDER_H

#include "tests/sim/thread.h"

/* For mu_core_host.open_references. */
muster_status sim_holder_open(mu_core *core, mu_error *error);
void sim_holder_register(sim_worker *worker);

/* Starts the plan's threads, each of which makes an object. */
void sim_holder_spawn(sim_worker *worker);

/* A worker's end frees its objects anyway, so some first wait to see the protocol do it. */
void sim_holder_linger(sim_thread *main, sim_step then);

#endif
