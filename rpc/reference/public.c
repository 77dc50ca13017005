/* <muster/reference.h>: checks arguments, takes the agent's lock and waits. Any thread. */
#include "rpc/agent/agent.h"
#include "rpc/reference/bulk.h"
#include "rpc/reference/holder.h"
#include "rpc/reference/object.h"

/* Serving fetches. */

static void end_loan(void *context) {
    mu_object *object = context;
    mu_runtime *runtime = mu_agent_of(object->core)->runtime;
    mu_runtime_lock(runtime);
    mu_object_unpin(object);
    mu_runtime_exit_lazily(runtime);
}

/* A large value is sent from the object's own memory. */
static void lend_message(mu_request *request, mu_object *object) {
    mu_runtime *runtime = mu_agent_of(object->core)->runtime;
    muster_message message = *object->value.message;
    message.release = end_loan;
    message.release_context = object;
    mu_runtime_lock(runtime);
    object->pins++;
    request->margins = object->margins;
    mu_runtime_exit_lazily(runtime);
    if (muster_reply(request, &message) != MUSTER_OK)
        end_loan(object);
}

static void serve_fetch(muster_request *request, void *context) {
    mu_object *object = request->subject;
    mu_error error;
    if (object && object->value.reply) {
        object->value.reply(request, object->value.pointer);
    } else if (object && object->value.message) {
        lend_message(request, object);
    } else if (mu_agent_begin_answer(request, "a fetch", &error) == MUSTER_OK) {
        muster_agent *agent = mu_agent_of(request->core);
        mu_request_fail(request, MUSTER_INVALID, 0,
                        "the object cannot be fetched: its owner gave it no `reply` or `message`");
        mu_runtime_exit(agent->runtime);
    }
}

muster_status mu_references_open_in_agent(mu_core *core, mu_error *error) {
    static const mu_bulk_ops bulk = {mu_bulk_survey, mu_bulk_prepare_reply};
    mu_agent_of(core)->bulk = &bulk;
    return mu_references_open(core, serve_fetch, error);
}

/* Checks. */

static muster_status missing(mu_error *error, const char *what, const char *argument) {
    mu_error_set(error, MUSTER_INVALID, "%s was given a NULL %s", what, argument);
    return MUSTER_INVALID;
}

static muster_status check_object(const muster_object *object, const char *what, mu_error *error) {
    if (!object)
        return missing(error, what, "object");
    if (object->message && object->message->release)
        return mu_error_set(error, MUSTER_INVALID,
                            "an object's message is copied, so it cannot have a `release`");
    return mu_reserved_check(object->reserved, mu_countof(object->reserved), error);
}

/* Clears the place for a new reference, which there must be. */
static muster_status clear(mu_reference **place, const char *what, mu_error *error) {
    if (!place)
        return missing(error, what, "place for the reference");
    *place = NULL;
    return MUSTER_OK;
}

static muster_status enter(const mu_reference *reference, const char *what, mu_error *error) {
    if (!reference)
        return missing(error, what, "reference");
    return mu_agent_enter(mu_agent_of(reference->core), what, false, error);
}

/* Making references. */

/* The agent may stop, and let go of the object, while that is being copied. */
static muster_status fill(const mu_reference *reference, const muster_object *value,
                          mu_error *error) {
    if (mu_reference_check(reference, error) != MUSTER_OK)
        return error->status;
    mu_object *object = mu_object_find(reference->core, reference->id);
    object->state = MU_OBJECT_MAKING; /* so no request can make it meanwhile */
    object->pins++;
    mu_bulk_copy(object, value->message);
    muster_status status = mu_reference_check(reference, error);
    if (status == MUSTER_OK)
        status = mu_object_fill(object, value, error);
    mu_object_unpin(object);
    return status;
}

muster_status muster_reference_new(muster_agent *agent, const muster_object *object,
                                   muster_reference **reference) {
    static const char what[] = "muster_reference_new()";
    mu_error error;
    if (clear(reference, what, &error) || check_object(object, what, &error) ||
        mu_agent_enter(agent, what, false, &error))
        return mu_report(&error);
    mu_reference *created = mu_reference_create(&agent->core, agent->core.name, &error);
    muster_status status = created ? fill(created, object, &error) : error.status;
    if (status == MUSTER_OK)
        *reference = created;
    else if (created)
        mu_reference_release(created);
    return mu_agent_exit(agent, status, &error);
}

static muster_status start_remote(muster_agent *agent, mu_call_plan *plan,
                                  const muster_message *message, const char *what,
                                  mu_reference **result) {
    mu_error error;
    if (mu_name_check("worker", plan->worker, &error) || mu_agent_enter(agent, what, false, &error))
        return mu_report(&error);
    mu_reference *reference = mu_reference_create(&agent->core, plan->worker, &error);
    if (!reference)
        return mu_agent_exit(agent, error.status, &error);
    mu_runtime_exit_lazily(agent->runtime);
    plan->result = reference->id;
    *result = reference; /* before a callback can run */
    muster_status status = mu_agent_start_call(agent, plan, message, what, NULL);
    if (status != MUSTER_OK) {
        *result = NULL;
        muster_reference_free(reference);
    }
    return status;
}

muster_status muster_call_remote(muster_agent *agent, const char *worker, const char *function,
                                 const muster_message *message, const muster_call_options *options,
                                 muster_reference **reference) {
    static const char what[] = "muster_call_remote()";
    mu_call_plan plan = {worker, function, .options = options};
    mu_error error;
    if (clear(reference, what, &error) != MUSTER_OK)
        return mu_report(&error);
    return start_remote(agent, &plan, message, what, reference);
}

/* Calls on an object. */

/* Points the plan at the object, and gives the agent; or NULL, having reported why not. */
static muster_agent *aim(mu_call_plan *plan, const mu_reference *reference, const char *what) {
    mu_error error;
    if (enter(reference, what, &error) != MUSTER_OK) {
        mu_report(&error);
        return NULL;
    }
    muster_agent *agent = mu_agent_of(reference->core);
    if (mu_reference_check(reference, &error) != MUSTER_OK) {
        mu_error_wrap(&error, "cannot use the reference to an object of \"%s\"", reference->owner);
        mu_agent_exit(agent, error.status, &error);
        return NULL;
    }
    mu_runtime_exit_lazily(agent->runtime);
    plan->worker = reference->owner;
    plan->subject = reference->id;
    return agent;
}

static muster_status call_and_wait(muster_reference *reference, const char *function,
                                   const muster_message *message,
                                   const muster_call_options *options, const char *what,
                                   muster_message **result) {
    mu_call_plan plan = {.function = function, .options = options};
    muster_agent *agent = aim(&plan, reference, what);
    if (agent)
        return mu_agent_call(agent, &plan, message, result);
    muster_status status = muster_last_error()->status;
    if (result)
        *result = NULL;
    if (message && message->release)
        message->release(message->release_context);
    return status;
}

muster_status muster_reference_call(muster_reference *reference, const char *function,
                                    const muster_message *message,
                                    const muster_call_options *options, muster_message **result) {
    return call_and_wait(reference, function, message, options, "muster_reference_call()", result);
}

muster_status muster_reference_call_async(muster_reference *reference, const char *function,
                                          const muster_message *message,
                                          const muster_call_options *options,
                                          muster_future **future) {
    mu_call_plan plan = {.function = function, .options = options};
    if (future)
        *future = NULL;
    muster_agent *agent = aim(&plan, reference, "muster_reference_call_async()");
    return agent ? mu_agent_call_async(agent, &plan, message, future) : muster_last_error()->status;
}

muster_status muster_reference_call_remote(muster_reference *reference, const char *function,
                                           const muster_message *message,
                                           const muster_call_options *options,
                                           muster_reference **result) {
    static const char what[] = "muster_reference_call_remote()";
    mu_call_plan plan = {.function = function, .options = options};
    mu_error error;
    if (clear(result, what, &error) != MUSTER_OK)
        return mu_report(&error);
    muster_agent *agent = aim(&plan, reference, what);
    return agent ? start_remote(agent, &plan, message, what, result) : muster_last_error()->status;
}

muster_status muster_reference_fetch(muster_reference *reference,
                                     const muster_call_options *options, muster_message **result) {
    return call_and_wait(reference, MU_REFERENCE_FETCH, NULL, options, "muster_reference_fetch()",
                         result);
}

muster_status muster_reference_fetch_async(muster_reference *reference,
                                           const muster_call_options *options,
                                           muster_future **future) {
    return muster_reference_call_async(reference, MU_REFERENCE_FETCH, NULL, options, future);
}

muster_status muster_reference_wait(muster_reference *reference, double timeout) {
    return call_and_wait(reference, MU_REFERENCE_WAIT, NULL,
                         &(muster_call_options){.timeout = timeout}, "muster_reference_wait()",
                         NULL);
}

/* Leaves `*value` NULL if the object is not ready. */
static muster_status peek(const mu_reference *reference, const muster_object **value) {
    mu_error error;
    if (enter(reference, "muster_reference_local()", &error) != MUSTER_OK)
        return mu_report(&error);
    muster_status status = mu_reference_check(reference, &error);
    if (status == MUSTER_OK && !mu_reference_is_local(reference))
        status = mu_error_set(&error, MUSTER_INVALID,
                              "the object is not here but with \"%s\"; fetch it", reference->owner);
    mu_object *object = status == MUSTER_OK ? mu_object_find(reference->core, reference->id) : NULL;
    if (object && object->state == MU_OBJECT_READY)
        *value = &object->value;
    return mu_agent_exit(mu_agent_of(reference->core), status, &error);
}

muster_status muster_reference_local(muster_reference *reference, double timeout,
                                     const muster_object **object) {
    if (!object)
        return mu_fail(MUSTER_INVALID, "muster_reference_local() has no place for the object");
    *object = NULL;
    muster_status status = peek(reference, object);
    if (status != MUSTER_OK || *object)
        return status;
    status = muster_reference_wait(reference, timeout);
    return status == MUSTER_OK ? peek(reference, object) : status;
}

/* Passing references. */

static void explain_wait(const mu_reference *reference, mu_time waited, mu_error *error) {
    char cause[MU_ERROR_SIZE] = "it could not be reached, and will be tried again";
    if (reference->missive.call && !reference->missive.call->completed.happened)
        mu_call_explain(reference->missive.call, cause);
    mu_error_set(error, MUSTER_TIMED_OUT,
                 "after %.3g s, worker \"%s\" has not counted a reference to its object: %s",
                 mu_time_seconds(waited), reference->owner, cause);
}

static muster_status await_count(mu_reference *reference, double seconds, const char *what,
                                 mu_error *error) {
    mu_core *core = reference->core;
    muster_agent *agent = mu_agent_of(core);
    mu_event *settled = &reference->settled;
    mu_time started = mu_core_now(core);
    mu_time timeout = 0;
    if (mu_timeout_read(seconds, agent->settings.call_timeout, &timeout, error) ||
        mu_runtime_check(agent->runtime, what, !settled->happened, error))
        return error->status;
    for (mu_time waited = 0; !settled->happened;) {
        waited = mu_time_min(waited + mu_log_interval(waited), timeout);
        mu_wait_end end =
            mu_runtime_block_on_calls(agent->runtime, &settled, 1, mu_time_add(started, waited));
        if (end == MU_WAIT_HAPPENED)
            break;
        if (end == MU_WAIT_INTERRUPTED)
            return mu_error_set(error, MUSTER_CANCELLED, MU_INTERRUPTED);
        explain_wait(reference, waited, error);
        if (waited == timeout)
            return error->status;
        mu_core_log(core, MUSTER_LOG_WARNING, "%s is still waiting: %s", what, error->text);
    }
    return mu_core_check_member(core, error);
}

muster_status muster_reference_export(muster_reference *reference, double timeout, void *bytes) {
    static const char what[] = "muster_reference_export()";
    mu_error error;
    if ((bytes ? enter(reference, what, &error) : missing(&error, what, "buffer")) != MUSTER_OK)
        return mu_report(&error);
    muster_status status = await_count(reference, timeout, what, &error);
    if (status == MUSTER_OK)
        mu_reference_export(reference, bytes);
    else
        mu_error_wrap(&error, "cannot export the reference");
    return mu_agent_exit(mu_agent_of(reference->core), status, &error);
}

muster_status muster_reference_import(muster_agent *agent, const void *bytes, double timeout,
                                      muster_reference **reference) {
    static const char what[] = "muster_reference_import()";
    mu_error error;
    if (clear(reference, what, &error) || (!bytes && missing(&error, what, "buffer")) ||
        mu_agent_enter(agent, what, false, &error))
        return mu_report(&error);
    mu_reference *imported = mu_reference_import(&agent->core, bytes, &error);
    muster_status status = imported ? await_count(imported, timeout, what, &error) : error.status;
    if (imported && status == MUSTER_OK && imported->failure == MUSTER_NO_KEY)
        status = mu_reference_check(imported, &error);
    if (status == MUSTER_OK) {
        *reference = imported;
    } else {
        mu_error_wrap(&error, "cannot import the reference");
        if (imported)
            mu_reference_release(imported);
    }
    return mu_agent_exit(agent, status, &error);
}

const char *muster_reference_owner(const muster_reference *reference) {
    return reference ? reference->owner : "";
}

/* Takes the lock, which outlives the agent, unless this process is a fork. */
static muster_agent *lock(const mu_reference *reference) {
    muster_agent *agent = reference ? mu_agent_of(reference->core) : NULL;
    if (!agent || mu_runtime_inherited(agent->runtime))
        return NULL;
    mu_runtime_lock(agent->runtime);
    return agent;
}

muster_reference *muster_reference_retain(muster_reference *reference) {
    muster_agent *agent = lock(reference);
    if (agent) {
        reference->uses++;
        mu_runtime_exit_lazily(agent->runtime);
    }
    return reference;
}

void muster_reference_free(muster_reference *reference) {
    muster_agent *agent = lock(reference);
    if (!agent)
        return;
    mu_reference_release(reference);
    mu_agent_exit_after_future(agent);
}

/* Handlers. */

const muster_object *muster_request_object(const muster_request *request) {
    return request->subject ? &request->subject->value : NULL;
}

bool muster_request_wants_reference(const muster_request *request) {
    return request->result != NULL;
}

static muster_status keep_object(mu_request *request, const muster_object *object, const char *what,
                                 mu_error *error) {
    if (check_object(object, what, error) != MUSTER_OK)
        return error->status;
    if (!request->result)
        return mu_error_set(error, MUSTER_INVALID,
                            "\"%s\" answers with an object; call it by muster_call_remote()",
                            request->function->name);
    mu_bulk_prepare_reply(request, object->message);
    mu_request_heed_cancellation(request);
    return mu_object_fill(request->result, object, error);
}

muster_status muster_reply_object(muster_request *request, const muster_object *object) {
    static const char what[] = "muster_reply_object()";
    mu_error error;
    if (mu_agent_begin_answer(request, what, &error) != MUSTER_OK)
        return mu_report(&error);
    muster_agent *agent = mu_agent_of(request->core);
    muster_status status = keep_object(request, object, what, &error);
    mu_request_fail(request, status, 0, status == MUSTER_OK ? "" : error.text);
    return mu_agent_exit(agent, status, &error);
}
