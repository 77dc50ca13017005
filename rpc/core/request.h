/* A call, at its callee.
 *
 * A request has two debts. The caller is owed one reply frame, which the handler's answer pays, or
 * failing that a refusal or a cancel. The handler is owed a valid request until it has answered. */
#ifndef MU_CORE_REQUEST_H
#define MU_CORE_REQUEST_H

#include <stdatomic.h>

#include "rpc/core/function.h"
#include "rpc/core/outgoing.h"
#include "rpc/core/parcel.h"

typedef enum mu_request_stage {
    MU_REQUEST_ARRIVING,
    MU_REQUEST_QUEUED,    /* in the scheduler, or at its subject until that is ready */
    MU_REQUEST_PARKED,    /* at the peer, until that has read the replies that it has been sent */
    MU_REQUEST_RUNNING,   /* its handler */
    MU_REQUEST_NOTIFYING, /* its on_cancel is queued or running */
    MU_REQUEST_RETURNED,  /* or it never ran */
} mu_request_stage;

struct muster_request {
    mu_parcel parcel;
    mu_task task;
    mu_core *core;
    mu_peer *peer;
    const mu_function *function;
    mu_block memory;
    mu_list node;        /* at the peer, for life */
    mu_table_node by_id; /* while a reply is owed */

    mu_request_stage stage;
    uint64_t id;
    uint64_t incarnation; /* the caller's; the peer may move on to another */
    unsigned flags;
    uint64_t credit; /* not yet returned */
    mu_time deadline;
    bool owes_reply;
    bool answering, answered;
    bool counted; /* as work in progress */
    bool pinned;  /* a reply is being sent from its memory */
    mu_error *refusal;
    mu_call *retained;           /* or NULL; owns the parcel's memory, which the user may keep */
    mu_object *subject, *result; /* what it is called on and what it makes, or NULL */
    mu_margins margins;          /* of its reply */
    _Atomic muster_status cancelled;
    atomic_bool seen_expired; /* by the handler, which may be ahead of the caller's CANCEL */

    /* Set by the handler without the lock, and read only once it has returned. */
    bool deferred;
    muster_handler on_cancel;
    void *cancel_context;

    muster_release_callback release;
    void *release_context;

    uint64_t chain[];
};

/* For the pipe. After mu_request_begin(), the payload goes to `*destination` or, if that is NULL,
 * nowhere. It returns NULL if the pipe cannot go on. */
mu_request *mu_request_begin(mu_peer *peer, const mu_frame *frame, const mu_descriptor *descriptor,
                             mu_span **destination, mu_error *error);
void mu_request_end(mu_request *request);
void mu_request_abort(mu_request *request);
void mu_request_cancel(mu_peer *peer, uint64_t id, muster_status why);

/* For the peer. No reply can reach an orphan's caller: those that have not started are dropped at
 * once, and the others are cancelled when the reason is known. */
void mu_request_orphan_all(mu_peer *peer);
void mu_request_cancel_orphans(mu_peer *peer, muster_status why);
void mu_request_unpark_all(mu_peer *peer);
void mu_request_destroy_all(mu_peer *peer);

/* An answer is given in two steps, like a call. If the first fails, mu_request_fail() must follow
 * instead of the second. Either may free the request. */
mu_outgoing *mu_request_prepare(mu_request *request, const muster_message *message,
                                mu_error *error);
void mu_request_answer(mu_request *request, mu_outgoing *reply);
void mu_request_fail(mu_request *request, muster_status status, int code, const char *text);

/* For a request that has arrived and is in no queue. The second ends it without its handler. */
void mu_request_dispatch(mu_request *request);
void mu_request_refuse(mu_request *request, muster_status status, int code, const char *text);

/* Whatever a handler gives after it has been told to stop must not pass for the real reply. So this
 * comes before any answer, and sends the cancellation if there is one. */
void mu_request_heed_cancellation(mu_request *request);

/* Answers "not sent", for a handler of the library's own that has not reached the user's code. */
void mu_request_reject(mu_request *request, muster_status status, const char *text);

/* Runs the release callbacks of deferred requests that were never answered. Once the scheduler has
 * run dry nothing else touches requests, so this needs no lock. */
void mu_request_release_abandoned(mu_core *core);

void mu_request_unpin(mu_request *request);

#endif
