/* The launchers on the job's other hosts: meeting them, and knowing how far each has got. On the
 * main thread.
 *
 * No worker starts until every host has come with the same plan. No launcher leaves until all are
 * done, so none misses a failure, and the store's host leaves last. */
#ifndef MU_CLI_RUN_FELLOWS_H
#define MU_CLI_RUN_FELLOWS_H

#include "liaison.h"
#include "names.h"

typedef enum mu_fellow_state {
    MU_FELLOW_MISSING,
    MU_FELLOW_PRESENT,
    MU_FELLOW_DONE,
    MU_FELLOW_GONE,
} mu_fellow_state;

typedef struct mu_fellow {
    mu_fellow_state state;
    uint64_t sender;
} mu_fellow;

/* Starts from zero, which is right for a job on one host. */
typedef struct mu_fellows {
    const mu_order *order;
    const mu_hosting *hosting;
    mu_liaison liaison;
    mu_fellow *all;         /* as the demand lists the hosts; this one counts as gone */
    const char *store_host; /* NULL unless one of the others hosts the store */
} mu_fellows;

/* Blocks until the job may start. Returns 0, or complains and returns an exit status. */
int mu_fellows_meet(mu_fellows *fellows, const mu_order *order, mu_hosting *hosting);

/* Blocks until this launcher has left the store. */
void mu_fellows_destroy(mu_fellows *fellows);

/* After the meeting, gives the next bulletin that calls for action; false if none is waiting. A
 * launcher that is gone without being done, and a lost store, come with a text that says so. */
bool mu_fellows_next(mu_fellows *fellows, mu_bulletin *bulletin);

/* The hosts that this launcher may not leave without. */
mu_names mu_fellows_awaited(const mu_fellows *fellows);

#endif
