/* Checks what joins, barriers, departures and membership events tell a worker. Each is called as
 * that wait returns. */
#ifndef SIM_MEMBERSHIP_H
#define SIM_MEMBERSHIP_H

#include "tests/sim/worker.h"

void sim_membership_joined(sim_worker *worker);
void sim_membership_met(const sim_worker *worker);
void sim_membership_departed(const sim_worker *worker);

/* As muster_workers_watch() does, but without waiting. */
void sim_membership_watch(sim_worker *worker);

#endif
