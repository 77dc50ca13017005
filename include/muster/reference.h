/* References to objects that stay with the worker that made them, their owner.
 *
 * The owner frees an object once: when no reference to it is held, nor on its way in a message, by
 * any live worker; or else at its own end. Holding a reference keeps no pipe open. A failed
 * creation, or an owner that has gone, is the error of whatever uses the reference. */
#ifndef MUSTER_REFERENCE_H
#define MUSTER_REFERENCE_H

#include <muster/call.h>
#include <muster/handler.h>

#define MUSTER_REFERENCE_SIZE 144

/* Each that you are given is yours to free. Within an agent, references to one object are the same
 * pointer. One may outlive its agent, and can then only be freed. */
typedef struct muster_reference muster_reference;

/* What a reference refers to. */
typedef struct muster_object {
    void *pointer;

    /* Runs once, with `pointer`, on a handler thread and never beside a handler that was given the
     * object; at the latest within muster_agent_free(). May be NULL. */
    muster_release_callback destroy;

    /* Answers a fetch, as an ordinary handler whose context is `pointer`. If it is NULL the answer
     * is `message`, and with neither a fetch fails. */
    muster_handler reply;

    /* Copied, and never lent. For an object that a handler made by muster_reply(), that reply. */
    const muster_message *message;

    uint64_t reserved[4];
} muster_object;

/* Makes this worker the owner of `object`. Does not block. If it fails, `destroy` does not run. */
MUSTER_API muster_status muster_reference_new(muster_agent *agent, const muster_object *object,
                                              muster_reference **reference);

/* Starts a call as muster_call_async() does, but the reply stays with `worker`, as the object of
 * `*reference`. That can be used at once: whatever needs the object waits for it there. If the
 * call fails or times out, so does the creation. A callback sees an empty reply. */
MUSTER_API muster_status muster_call_remote(muster_agent *agent, const char *worker,
                                            const char *function, const muster_message *message,
                                            const muster_call_options *options,
                                            muster_reference **reference);

/* These are muster_call(), muster_call_async() and muster_call_remote() to the owner. The handler
 * starts once the object is ready, and gets it from muster_request_object(). */
MUSTER_API muster_status muster_reference_call(muster_reference *reference, const char *function,
                                               const muster_message *message,
                                               const muster_call_options *options,
                                               muster_message **result);
MUSTER_API muster_status muster_reference_call_async(muster_reference *reference,
                                                     const char *function,
                                                     const muster_message *message,
                                                     const muster_call_options *options,
                                                     muster_future **future);
MUSTER_API muster_status muster_reference_call_remote(muster_reference *reference,
                                                      const char *function,
                                                      const muster_message *message,
                                                      const muster_call_options *options,
                                                      muster_reference **result);

/* Calls whose result is a copy of the object's value. */
MUSTER_API muster_status muster_reference_fetch(muster_reference *reference,
                                                const muster_call_options *options,
                                                muster_message **result);
MUSTER_API muster_status muster_reference_fetch_async(muster_reference *reference,
                                                      const muster_call_options *options,
                                                      muster_future **future);

/* Blocks until the object is ready. Here and below, a timeout of 0 is the call_timeout. */
MUSTER_API muster_status muster_reference_wait(muster_reference *reference, double timeout);

/* For the owner: the object itself, blocking only if it is not ready. It is valid until the
 * reference is freed, or this worker shuts down or leaves. */
MUSTER_API muster_status muster_reference_local(muster_reference *reference, double timeout,
                                                const muster_object **object);

/* Writes MUSTER_REFERENCE_SIZE bytes that stand for the reference. Put them, unchanged, anywhere in
 * the body of calls or replies, and keep the reference until the function that takes the message
 * has returned. From then on the message holds the object, until it is lost or its receiver is done
 * with the request or frees the result. Bytes that are kept anywhere else hold nothing.
 *
 * Blocks only in the first round trip after a call made the reference, until the owner has heard of
 * it; never for the object to be ready. */
MUSTER_API muster_status muster_reference_export(muster_reference *reference, double timeout,
                                                 void *bytes);

/* Turns such bytes, at any alignment, into a reference; may be repeated. Unless this worker owns or
 * holds the object already, it blocks until the owner has counted it as a holder. It fails with
 * MUSTER_NO_KEY if the object was freed first, as when the sender held it alone and has died. */
MUSTER_API muster_status muster_reference_import(muster_agent *agent, const void *bytes,
                                                 double timeout, muster_reference **reference);

/* The owner's name, which lives as long as the reference. */
MUSTER_API const char *muster_reference_owner(const muster_reference *reference);

/* Neither blocks, and both ignore NULL. The first returns its argument, to be freed once more.
 * Calls in progress hold the object by themselves. */
MUSTER_API muster_reference *muster_reference_retain(muster_reference *reference);
MUSTER_API void muster_reference_free(muster_reference *reference);

/* The object that the request was called on, or NULL. It lives as long as the request. */
MUSTER_API const muster_object *muster_request_object(const muster_request *request);

/* Whether the answer will stay here, as the object of a reference. */
MUSTER_API bool muster_request_wants_reference(const muster_request *request);

/* Answers such a request with an object rather than a message. Any other request fails, at both
 * ends. Unless this fails, `destroy` will run, even if the request was cancelled. */
MUSTER_API muster_status muster_reply_object(muster_request *request, const muster_object *object);

#endif
