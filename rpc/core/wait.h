/* A store operation that waits for other workers. While it lasts it logs who is missing, and at its
 * deadline it fails with the same facts. */
#ifndef MU_CORE_WAIT_H
#define MU_CORE_WAIT_H

#include "rpc/base/agenda.h"
#include "rpc/core/store.h"
#include "rpc/core/types.h"

/* The clock of a whole join, barrier or shutdown, which may take several operations. */
typedef struct mu_errand {
    char subject[MUSTER_MAX_NAME + 16]; /* `join`, `barrier "epoch"` */
    mu_time started, timeout, next_report;
} mu_errand;

typedef struct mu_wait mu_wait;

/* Gets the answer, good or bad, once. It may come before mu_wait_start() returns. */
typedef void (*mu_wait_callback)(mu_wait *wait, const mu_store_answer *answer);

struct mu_wait {
    mu_core *core;
    mu_errand *errand;
    mu_wait_callback on_end;
    mu_list node;
    mu_store_operation operation, aside;
    mu_timer timer;
    bool overdue;
};

/* The subject is `what`, followed by `name` in quotes unless that is NULL. */
void mu_errand_start(mu_errand *errand, const mu_core *core, const char *what, const char *name,
                     mu_time timeout);

/* For an errand that is waiting for something else than the store. The first gives the time until
 * it should report or give up, and the second does so: it logs `facts`, or fails with them. */
mu_time mu_errand_delay(const mu_errand *errand, const mu_core *core);
muster_status mu_errand_report(mu_errand *errand, mu_core *core, const char *facts,
                               mu_error *error);

/* Puts the subject before a cause. That of MUSTER_TIMED_OUT goes on from it: "timed out after 5 s",
 * "found no store". */
void mu_errand_error(const mu_errand *errand, muster_status status, const char *cause,
                     mu_error *error);

void mu_wait_start(mu_wait *wait, mu_core *core, mu_errand *errand,
                   const mu_store_operation *operation, mu_wait_callback on_end);

/* Ends an arrival at once, and has the store fail the barrier for the others. */
void mu_wait_give_up(mu_wait *wait, const char *cause);
void mu_wait_fail_all(mu_core *core, const mu_error *why);

#endif
