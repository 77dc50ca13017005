/* One whole job, from its seed to its last worker's end. */
#ifndef SIM_JOB_H
#define SIM_JOB_H

#include "tests/sim/plan.h"

/* Returns only if every invariant held. */
void sim_job_run(uint64_t seed, sim_fault_mode mode);

#endif
