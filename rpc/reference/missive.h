/* A call of the protocol's own. All of them can be repeated safely, so one is, for as long as only
 * the way to its worker has failed. Shutdown waits for an attempt, but not for the pause after one.
 */
#ifndef MU_REFERENCE_MISSIVE_H
#define MU_REFERENCE_MISSIVE_H

#include "rpc/core/call.h"

typedef struct mu_missive mu_missive;

/* Runs after each attempt. Unless the missive is still active it was the last, and this may send
 * the missive anew or free it. */
typedef void (*mu_missive_callback)(mu_missive *missive, const muster_error *outcome);

typedef enum mu_missive_state {
    MU_MISSIVE_IDLE,
    MU_MISSIVE_TRYING,
    MU_MISSIVE_PAUSED,
} mu_missive_state;

struct mu_missive {
    /* The sender's, and read at each attempt. */
    const char *worker, *function;
    const void *body;
    size_t body_size;
    mu_missive_callback callback;

    mu_core *core;
    mu_missive_state state;
    mu_call *call;
    mu_action step;
    mu_timer pause;
    int failures;
};

void mu_missive_init(mu_missive *missive, mu_core *core, const char *worker);

/* The first makes the call now, so that later ones queue behind it. The second makes it at the end
 * of the turn, and so is safe from inside the core. Neither calls back before it returns. */
void mu_missive_send(mu_missive *missive);
void mu_missive_post(mu_missive *missive);

/* Once the core has stopped. Does not call back. */
void mu_missive_stop(mu_missive *missive);

static inline bool mu_missive_active(const mu_missive *missive) {
    return missive->state != MU_MISSIVE_IDLE;
}

#endif
