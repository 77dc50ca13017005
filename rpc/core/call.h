/* A call, at its caller.
 *
 * Two things happen to a call, in either order. It completes, once: with the reply, a deadline, a
 * cancel or a failure. And it retires, when nothing of it is left in the job: a call that was sent
 * stays until the callee has answered, even if nobody waits any more, which is how shutdown knows
 * that no handler is still running for it. */
#ifndef MU_CORE_CALL_H
#define MU_CORE_CALL_H

#include <muster/call.h>

#include "rpc/core/outgoing.h"
#include "rpc/core/parcel.h"
#include "rpc/wire/credit.h"

/* Each stage but the last has a list at the peer. */
typedef enum mu_call_stage {
    MU_CALL_WAITING, /* for the look-up, for credit, or for a round of shutdown votes to end */
    MU_CALL_QUEUED,  /* has credit, and waits for a pipe or is being streamed */
    MU_CALL_SENT,
    MU_CALL_CUT, /* its pipe broke; waits a moment, in case the store has a better reason */
    MU_CALL_RETIRED,
} mu_call_stage;

/* Stands behind a future that is not one call's, such as a collective's, until it settles that. */
typedef struct mu_keeper {
    void (*explain)(struct mu_keeper *keeper, char text[MU_ERROR_SIZE]);
    void (*abandon)(struct mu_keeper *keeper, muster_status status, const char *detail);
} mu_keeper;

struct muster_future {
    mu_parcel reply;
    mu_core *core;
    mu_block memory;
    int references;

    mu_call_stage stage;
    mu_peer *peer;
    mu_keeper *keeper; /* or NULL; it may be gone once the future is complete */
    mu_list node;
    mu_table_node by_id;
    mu_list cancel_node; /* at the peer, until the callee has been told */
    mu_outgoing *outgoing;
    unsigned flags;
    uint64_t cost;
    mu_time started, deadline;
    mu_timer timer;
    const muster_tensor *into;
    size_t into_count;
    bool replying;
    uint64_t subject, result; /* as in mu_descriptor */

    /* The sender must wait until this is admitted, as when too much is queued ahead of it. If it
     * fails first, it stays provisional and counts as refused: none of its callbacks run. */
    bool provisional;
    mu_event admitted;
    mu_event completed;
    muster_error outcome; /* without `message` */
    char *detail;         /* owned; the outcome's may also be static, or the reply's body */

    mu_task task;
    muster_future_callback callback;
    void *callback_context;
    mu_action *completion; /* or NULL; posted when it completes, for calls of the library's own */

    mu_name worker, function;
};

typedef struct mu_call_plan {
    const char *worker, *function;
    size_t worker_size, function_size; /* of those, which are valid names */
    const muster_call_options *options;
    unsigned flags; /* MU_FLAG_NESTED, MU_FLAG_ONE_WAY, MU_FLAG_AWAITED, MU_FLAG_OUTSIDE */
    mu_time timeout;
    mu_time leeway;        /* how far behind the agenda's time may be */
    const mu_task *parent; /* the task that will wait for it, or NULL */
    uint64_t subject, result;
    mu_margins margins;
} mu_call_plan;

/* A call is made in two steps, so that a large copy can be taken between them without the lock. The
 * caller holds one reference from the first. If the second fails, no callback will run. */
mu_call *mu_call_new(mu_core *core, const mu_call_plan *plan, const muster_message *message,
                     mu_error *error);
muster_status mu_call_start(mu_call *call, mu_error *error);
void mu_call_unref(mu_call *call);

/* A future with one reference and no call, which mu_call_settle() completes: well, if `failure` is
 * NULL. Its subject is `<plan.function> "<plan.worker>"`. NULL without memory. */
mu_call *mu_call_promise(mu_core *core, const mu_call_plan *plan, mu_keeper *keeper);
void mu_call_settle(mu_call *call, const mu_error *failure);

/* Likewise, but it only owns the memory of a parcel that has arrived, as if that were its reply. */
mu_call *mu_call_adopt(mu_core *core, mu_parcel *parcel);

/* Completes the call if it is not complete, and stops it as far as can be done. */
void mu_call_abandon(mu_call *call, muster_status status, const char *detail);

/* `call to "ps" function "push"`, with how far it got if it has failed. */
void mu_call_subject(const mu_call *call, char text[MU_ERROR_SIZE]);

/* What a call that is not complete is waiting for. */
void mu_call_explain(const mu_call *call, char text[MU_ERROR_SIZE]);

/* For the peer. */
void mu_call_admit_waiting(mu_peer *peer);
void mu_call_cut(mu_call *call, const mu_error *why);
void mu_call_fail(mu_call *call, const mu_error *why, muster_delivery delivery);

/* For the pipe. After mu_call_reply_begin(), the payload goes to `*destination` or, if that is
 * NULL, nowhere. It returns NULL if no such call was sent. */
void mu_call_sent(mu_call *call);
mu_call *mu_call_reply_begin(mu_peer *peer, uint64_t id, const mu_descriptor *descriptor,
                             mu_span **destination);
void mu_call_reply_end(mu_call *call);

static inline mu_call *mu_call_of(mu_list *node) {
    return mu_container(node, mu_call, node);
}

#endif
