/* A store session as blocking callers see it: finding or hosting the store, and waiting for
 * answers. An agent embeds one; muster_store_connect() makes one with a runtime of its own. */
#ifndef MU_SESSION_SESSION_H
#define MU_SESSION_SESSION_H

#include <stdatomic.h>

#include <muster/store.h>
#include <muster/store_server.h>

#include "rpc/core/store.h"
#include "rpc/runtime/runtime.h"
#include "rpc/transport/address.h"
#include "rpc/wire/token.h"

struct muster_store {
    mu_runtime *runtime;
    const mu_settings *settings;
    const mu_token *token;

    mu_store *backend;           /* NULL until connected */
    mu_route route;              /* once connected */
    muster_store_server *server; /* if this process hosts the store */
    atomic_bool hurried;         /* a host is to linger no longer */
    mu_event closed;
    mu_event *dialling; /* what mu_session_connect() waits for, or NULL */
    mu_list watches;
    bool stands_alone;          /* belongs to no agent */
    char url[MU_URL_TEXT_SIZE]; /* once connected: what was dialled */
};

void mu_session_init(muster_store *session, mu_runtime *runtime, const mu_settings *settings,
                     const mu_token *token);

/* Unlocked; blocks. With `may_host`, first hosts the store if the settings make that this worker's
 * job. Keeps trying until the deadline or mu_session_close(), and logs why while it does. */
muster_status mu_session_connect(muster_store *session, bool may_host, mu_time deadline,
                                 mu_error *error);

/* Locked, and unlocked meanwhile. Submits the operation, whose on_answer it ignores, and waits for
 * the answer. A good one goes to `take`, which may be NULL and runs locked on the loop. At the
 * deadline it cancels and fails with MUSTER_TIMED_OUT. If `subject` is not NULL, a slow wait logs
 * "still waiting for <subject>". */
typedef muster_status (*mu_answer_taker)(const mu_store_answer *answer, void *context,
                                         mu_error *error);
muster_status mu_session_ask(muster_store *session, const mu_store_operation *operation,
                             mu_time deadline, const char *subject, mu_answer_taker take,
                             void *context, mu_error *error);

/* Unlocked. Whether this thread may block on the session now. `what` is for the message. */
muster_status mu_session_check(const muster_store *session, const char *what, mu_error *error);

/* Locked. Submits without waiting; fails unless the session has connected. */
muster_status mu_session_submit(muster_store *session, mu_store_operation *operation,
                                mu_error *error);

/* Teardown, in this order. Close is locked, does not block and may be repeated: it ends the session
 * and every wait on it. Linger is unlocked: a host waits up to `patience` for the other workers to
 * go, logging who has not, and then stops its store. Destroy comes after the runtime has stopped.
 */
void mu_session_close(muster_store *session);
void mu_session_linger(muster_store *session, mu_time patience);
void mu_session_destroy(muster_store *session);

#endif
