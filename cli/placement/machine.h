/* What this machine has: its CPUs, and the GPUs that this process may use. */
#ifndef MU_CLI_PLACEMENT_MACHINE_H
#define MU_CLI_PLACEMENT_MACHINE_H

#include "demand.h"

/* Makes this machine, as "localhost", the demand's one host. If a role asks about GPUs, they come
 * from CUDA_VISIBLE_DEVICES, else from nvidia-smi. */
bool mu_machine_describe(mu_demand *demand, mu_refusal *refusal);

/* For a launcher that has found itself to be this listed host. CUDA_VISIBLE_DEVICES does not nest,
 * so where it is set, the host's device i becomes its entry i. Refuses a list that is too short. */
bool mu_machine_adopt(mu_host *host, mu_refusal *refusal);

#endif
