/* The planner: gives every worker of every replica a seat. It does no I/O and keeps no state, so
 * the same demand gives the same seats on any machine. */
#ifndef MU_CLI_PLACEMENT_PLACEMENT_H
#define MU_CLI_PLACEMENT_PLACEMENT_H

#include <muster/job.h>

#include "demand.h"

typedef struct mu_seat {
    int replica;
    int rank; /* within the replica: role by role as they were given, then host by host */
    const mu_role *role;
    int index; /* within the role and the replica */
    const mu_host *host;
    int local_rank, local_size; /* among the replica's workers on that host */
    int first_device;           /* it has host->gpus[first_device] and those that follow */
    int device_count;
    mu_amount share; /* of each of its devices; 0 without any */
} mu_seat;

typedef struct mu_placement {
    mu_seat *seats; /* seats[replica * world_size + rank]; they point into the demand */
    int seat_count;
    int world_size; /* of one replica */
} mu_placement;

/* Returns false, with the arithmetic, if the demand does not fit. Without memory it exits. */
bool mu_place(const mu_demand *demand, mu_placement *placement, mu_refusal *refusal);

void mu_placement_release(mu_placement *placement);

/* Equal for launchers that agree on every seat. It leaves out what may differ between hosts: the
 * roles' commands, and how devices are spelled. */
uint64_t mu_placement_digest(const mu_placement *placement);

/* "<role><index>". Returns `name`. */
const char *mu_seat_name(const mu_seat *seat, char name[MUSTER_MAX_NAME + 1]);

/* The seat's CUDA_VISIBLE_DEVICES, which is empty without GPUs. The caller frees it. */
char *mu_seat_devices(const mu_seat *seat);

#endif
