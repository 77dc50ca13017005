/* Serving functions. */
#ifndef MUSTER_HANDLER_H
#define MUSTER_HANDLER_H

#include <muster/agent.h>
#include <muster/message.h>

/* One incoming call. It and its message live until the handler has returned. If it was deferred,
 * they also live until it has been answered, and until an `on_cancel` that has started has
 * returned, whichever thread answers meanwhile. */
typedef struct muster_request muster_request;

/* A handler that returns without answering or deferring sends an empty reply. */
typedef void (*muster_handler)(muster_request *request, void *context);

typedef enum muster_handler_mode {
    /* Runs on a handler thread, beside others. May block and make calls. */
    MUSTER_ORDINARY = 0,
    /* Likewise, but one call at a time; a deferred request does not hold up the next. A chain of
     * calls that comes back to it while it waits fails with MUSTER_DEADLOCK. */
    MUSTER_SERIAL,
    /* Runs on whichever thread read the request, which may be one of yours that is waiting for a
     * call, and never beside another inline handler. Must be brief and must not block. */
    MUSTER_INLINE,
} muster_handler_mode;

/* A request's tensors, described before their data has arrived. */
typedef struct muster_placement {
    const char *caller;
    muster_tensor *tensors; /* set `data` to receive one there, or leave it NULL */
    size_t tensor_count;
    muster_release_callback release; /* if you set it, runs when the request has ended, even one
                                      * that never arrived whole */
    void *release_context;
    uint64_t reserved[4];
} muster_placement;

/* Runs with the agent locked: it must return promptly and must not call Muster. Several requests
 * may be arriving, queued or running at once. */
typedef void (*muster_place_callback)(muster_placement *placement, void *context);

typedef struct muster_handler_options {
    muster_handler_mode mode;
    muster_place_callback place; /* names the destination of tensors; gets the handler's context */
    uint64_t reserved[6];
} muster_handler_options;

/* Serves `function` for the rest of the agent's life. Does not block. Names that start with
 * "muster." are reserved for Muster and its bindings, and the front door never reaches them. */
MUSTER_API muster_status muster_register(muster_agent *agent, const char *function,
                                         muster_handler handler, void *context,
                                         const muster_handler_options *options);

MUSTER_API const muster_message *muster_request_message(const muster_request *request);
MUSTER_API const char *muster_request_caller(const muster_request *request);
MUSTER_API const char *muster_request_function(const muster_request *request);
MUSTER_API muster_agent *muster_request_agent(const muster_request *request);

/* The incarnation that made the call, as in muster_worker, even if another has taken the name. */
MUSTER_API uint64_t muster_request_caller_incarnation(const muster_request *request);

/* Whether the request came through a front door, this worker's or another's, and so from someone
 * who need not hold the job's token. Its caller is then the worker whose door it was. Also true for
 * an inspector's call, whose caller is named "muster.visitor." and a number. */
MUSTER_API bool muster_request_from_outside(const muster_request *request);

/* Whether the reply will be dropped. An error is still logged by the caller. */
MUSTER_API bool muster_request_is_one_way(const muster_request *request);

/* Keeps the request's message, without a copy, until it is given to muster_result_free(): beyond
 * the request, and even the agent. References in the body are held by the request alone, and memory
 * that `place` named stays the user's. Does not block. */
MUSTER_API muster_status muster_request_retain_message(muster_request *request,
                                                       muster_message **message);

/* Seconds until the caller's deadline, or MUSTER_FOREVER. It is never less than
 * MUSTER_NO_WAIT, so it can be passed on to a nested call. */
MUSTER_API double muster_request_time_left(const muster_request *request);

/* MUSTER_OK while the caller still waits. Otherwise why it does not: MUSTER_CANCELLED,
 * MUSTER_TIMED_OUT, MUSTER_DIED, MUSTER_LEFT, MUSTER_DISCONNECTED or MUSTER_SHUT_DOWN. */
MUSTER_API muster_status muster_request_cancelled(const muster_request *request);

/* Answers the request, once, and does not block. A message that cannot be sent fails the call at
 * both ends, and the request still counts as answered. Answering a cancelled request succeeds and
 * sends nothing. Replying with the request's own message copies nothing large. */
MUSTER_API muster_status muster_reply(muster_request *request, const muster_message *message);

/* Answers with MUSTER_HANDLER_FAILED, your code, and up to 16 KiB of printf-style text. */
MUSTER_API muster_status muster_reply_error(muster_request *request, int code, const char *format,
                                            ...) __attribute__((format(printf, 3, 4)));

/* Lets the handler return now and any thread answer later. Only for the request's own handler.
 *
 * If the request is cancelled before it is answered, `on_cancel` (which may be NULL) runs once,
 * after the handler and in its mode: for a serial function, never beside it. It does not start
 * after an answer, but another thread's answer does not wait for it: the request stays valid until
 * it returns, and `context` must too. After that a cancelled request no longer holds up shutdown,
 * but still needs an answer to be freed. One that is never answered leaves its caller waiting until
 * the deadline. */
MUSTER_API void muster_defer(muster_request *request, muster_handler on_cancel, void *context);

#endif
