/* Calling a function on a worker, which may be oneself.
 *
 * One thread's calls to one function on one worker are dispatched in the order made. A call runs at
 * most once. A sender that gets far ahead of its peer is made to wait, within the call's deadline;
 * in a handler or callback it may get 256 MiB ahead, and then gets MUSTER_EXHAUSTED instead. */
#ifndef MUSTER_CALL_H
#define MUSTER_CALL_H

#include <muster/agent.h>
#include <muster/message.h>

typedef struct muster_future muster_future;

/* The future is complete, and stays valid until this returns even if it has been freed. */
typedef void (*muster_future_callback)(muster_future *future, void *context);

typedef struct muster_call_options {
    double timeout; /* the agent's call_timeout */

    /* Where the reply's tensors land: tensor i goes to into[i].data if that is not NULL, and the
     * call fails with MUSTER_TOO_LARGE if it exceeds into[i].size. The array and the memory are
     * lent until the call completes. */
    const muster_tensor *into;
    size_t into_count;

    /* For muster_call_async(): runs once when the call completes, on a handler thread, or with
     * `callback_inline` under the rules for inline handlers. */
    muster_future_callback callback;
    void *callback_context;
    bool callback_inline;

    uint64_t reserved[4];
} muster_call_options;

/* Calls and blocks for the reply. `*result` is NULL after a failure, and otherwise yours to free
 * with muster_result_free(). `result` may be NULL. */
MUSTER_API muster_status muster_call(muster_agent *agent, const char *worker, const char *function,
                                     const muster_message *message,
                                     const muster_call_options *options, muster_message **result);
MUSTER_API void muster_result_free(muster_message *result);

/* Starts a call. `*future` is yours to free; `future` may be NULL when there is a callback. If this
 * fails, nothing was sent and no callback runs. */
MUSTER_API muster_status muster_call_async(muster_agent *agent, const char *worker,
                                           const char *function, const muster_message *message,
                                           const muster_call_options *options,
                                           muster_future **future);

/* Starts a call whose reply nobody wants. Outside handlers, the first call to a worker waits for
 * the store to confirm that it is live. The timeout covers only the wait to be sent, and a later
 * failure is logged. Shutdown waits for the handler. */
MUSTER_API muster_status muster_call_one_way(muster_agent *agent, const char *worker,
                                             const char *function, const muster_message *message,
                                             const muster_call_options *options);

/* Blocks until the call completes, and returns its status; may be repeated. `*result` belongs to
 * the future, and is NULL after a failure. `result` may be NULL. */
MUSTER_API muster_status muster_future_wait(muster_future *future, const muster_message **result);

/* Blocks until all have completed, and returns the status of the first in the array that failed.
 * NULL entries are skipped. */
MUSTER_API muster_status muster_future_wait_all(muster_future *const *futures, size_t count);

/* Blocks until one has completed, well or badly, and gives its index. MUSTER_TIMED_OUT means that
 * none did within `timeout`, which by default has no limit; the calls go on. NULL entries are
 * skipped, and the others must belong to one agent. */
MUSTER_API muster_status muster_future_wait_any(muster_future *const *futures, size_t count,
                                                double timeout, size_t *index);

/* Whether the call has completed. Does not block. */
MUSTER_API bool muster_future_done(muster_future *future);

/* Gives a future the callback that it was not given at its start, to run on a handler thread. If
 * the call has completed already, sets `*done` instead, and the callback never runs. Does not
 * block. */
MUSTER_API muster_status muster_future_set_callback(muster_future *future,
                                                    muster_future_callback callback, void *context,
                                                    bool *done);

/* Completes the call with MUSTER_CANCELLED unless it is complete, and tells its handler. Does not
 * block. */
MUSTER_API void muster_future_cancel(muster_future *future);

/* Gives the future up. A call in progress goes on, and keeps what it was lent. NULL is ignored. */
MUSTER_API void muster_future_free(muster_future *future);

#endif
