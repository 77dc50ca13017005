#include "restart.h"

enum {
    FIRST_PAUSE_MS = 100, /* doubles, so that a worker that cannot start does not spin */
    MAX_DOUBLINGS = 5,
};

bool mu_restart(mu_worker *worker, const mu_failure *failure) {
    const mu_workers *workers = worker->workers;
    int limit = workers->order->max_restarts;
    if (worker->restarts >= limit)
        return false;
    int doublings = worker->restarts < MAX_DOUBLINGS ? worker->restarts : MAX_DOUBLINGS;
    uint64_t pause = (uint64_t)FIRST_PAUSE_MS << doublings;
    mu_output_say(workers->output, "%s; restart %d of %d in %g s", failure->text,
                  worker->restarts + 1, limit, (double)pause / 1000);
    mu_workers_restart(worker, pause);
    return true;
}
