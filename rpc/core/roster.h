/* Tells the user, in order, of workers that join, leave and die. */
#ifndef MU_CORE_ROSTER_H
#define MU_CORE_ROSTER_H

#include "rpc/core/scheduler.h"
#include "rpc/core/store.h"
#include "rpc/core/types.h"

typedef struct mu_roster {
    muster_worker_callback callback; /* NULL until the store is known to report every change */
    void *context;
    mu_strand strand;
} mu_roster;

void mu_roster_init(mu_roster *roster);
void mu_roster_report(mu_core *core, const mu_member *member);

void mu_worker_describe(muster_worker *worker, const char *name, int rank, uint64_t incarnation);

#endif
