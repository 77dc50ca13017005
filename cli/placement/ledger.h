/* What each host and device has left while seats are given out. The rules of what fits where are
 * all here. Roles and hosts are indices into the demand. */
#ifndef MU_CLI_PLACEMENT_LEDGER_H
#define MU_CLI_PLACEMENT_LEDGER_H

#include "demand.h"

typedef struct mu_account {
    mu_amount cpus;    /* free */
    mu_amount gpus;    /* free, over all devices */
    mu_role_set roles; /* those seated here */
    int untouched;     /* no device from this one on has been used */
    int *devices;      /* the free part of each */
} mu_account;

typedef struct mu_ledger {
    const mu_demand *demand;
    mu_account *accounts;    /* one for each host */
    int order[MU_MAX_ROLES]; /* roles, scarcest need first: whole GPUs, fractions, then the rest */
} mu_ledger;

/* Starts with every host empty. */
void mu_ledger_init(mu_ledger *ledger, const mu_demand *demand);
void mu_ledger_release(mu_ledger *ledger);

/* The CPUs that a worker of the role is charged: none where they are not counted. */
mu_amount mu_ledger_cpus(const mu_ledger *ledger, int role);

/* How many more workers of the role the host can seat, up to MU_MAX_SEATS. */
int mu_ledger_room(const mu_ledger *ledger, int role, int host);

/* The same on one device, for a role that shares devices. */
int mu_ledger_room_on(const mu_ledger *ledger, int role, int host, int device);

/* Charges `count` workers. Those that share go on `device`; whole devices are taken in order. */
void mu_ledger_charge(mu_ledger *ledger, int role, int host, int device, int count);

static inline bool mu_role_shares(const mu_role *role) {
    return role->gpus > 0 && role->gpus < MU_WHOLE;
}

static inline int mu_role_device_count(const mu_role *role) {
    return (int)((role->gpus + MU_WHOLE - 1) / MU_WHOLE);
}

#endif
