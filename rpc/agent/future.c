#include "rpc/agent/future.h"

#include <stdlib.h>

#include "rpc/agent/agent.h"

static mu_runtime *runtime_of(const mu_call *call) {
    return mu_agent_of(call->core)->runtime;
}

static void log_slow(const mu_call *call) {
    char subject[MU_ERROR_SIZE];
    char cause[MU_ERROR_SIZE];
    mu_call_subject(call, subject);
    mu_call_explain(call, cause);
    mu_core_log(call->core, MUSTER_LOG_WARNING, "%s is still waiting after %.1f s: %s", subject,
                mu_time_seconds(mu_core_now(call->core) - call->started), cause);
}

/* A slow wait is described by `example`, one of the calls that it is for. */
static mu_wait_end await(const mu_call *example, mu_event *const *events, size_t count,
                         mu_time timeout) {
    mu_time started = mu_core_now(example->core);
    for (mu_time waited = 0;;) {
        waited = mu_time_min(waited + mu_log_interval(waited), timeout);
        mu_wait_end end = mu_runtime_block_on_calls(runtime_of(example), events, count,
                                                    mu_time_add(started, waited));
        if (end != MU_WAIT_EXPIRED || waited == timeout)
            return end;
        log_slow(example);
    }
}

void mu_future_await(mu_call *call, mu_event *event) {
    while (await(call, &event, 1, MU_NEVER) == MU_WAIT_INTERRUPTED)
        mu_call_abandon(call, MUSTER_CANCELLED, MU_INTERRUPTED);
}

muster_status mu_future_report(const mu_call *call) {
    if (call->outcome.status == MUSTER_OK)
        return MUSTER_OK;
    char subject[MU_ERROR_SIZE];
    mu_call_subject(call, subject);
    return mu_report_detail(&call->outcome, subject);
}

/* Takes the lock, unless the future is of no use. */
static muster_status lock(const mu_call *call, const char *what, mu_error *error) {
    if (!call) {
        mu_error_set(error, MUSTER_INVALID, "%s was given a NULL future", what);
        return MUSTER_INVALID;
    }
    muster_status status = mu_runtime_check(runtime_of(call), what, false, error);
    if (status == MUSTER_OK)
        mu_runtime_lock(runtime_of(call));
    return status;
}

/* Only a wait that really has to wait counts as blocking, so that callbacks can read their future.
 */
static muster_status prepare_to_block(mu_runtime *runtime, const char *what, mu_error *error) {
    if (mu_runtime_check(runtime, what, true, error) != MUSTER_OK)
        return error->status;
    mu_runtime_loop(runtime)->agenda.now = mu_clock();
    mu_runtime_note_call(runtime);
    return MUSTER_OK;
}

static muster_status complete(mu_call *call, const char *what, mu_error *error) {
    if (call && call->completed.happened && !mu_runtime_inherited(runtime_of(call)))
        return MUSTER_OK;
    if (lock(call, what, error) != MUSTER_OK)
        return error->status;
    mu_runtime *runtime = runtime_of(call);
    muster_status status = MUSTER_OK;
    if (!call->completed.happened) {
        status = prepare_to_block(runtime, what, error);
        mu_event *completed = &call->completed;
        if (status == MUSTER_OK && await(call, &completed, 1, MU_NEVER) == MU_WAIT_INTERRUPTED)
            status = mu_error_set(error, MUSTER_CANCELLED, MU_INTERRUPTED);
    }
    mu_runtime_exit_lazily(runtime);
    return status;
}

muster_status muster_future_wait(muster_future *future, const muster_message **result) {
    mu_error error;
    muster_status status = complete(future, "muster_future_wait()", &error) == MUSTER_OK
                               ? mu_future_report(future)
                               : mu_report(&error);
    if (result)
        *result = status == MUSTER_OK ? &future->reply.message : NULL;
    return status;
}

muster_status muster_future_wait_all(muster_future *const *futures, size_t count) {
    if (count && !futures)
        return mu_fail(MUSTER_INVALID, "muster_future_wait_all() was given a NULL array");
    const mu_call *failed = NULL;
    for (size_t i = 0; i < count; i++) {
        mu_error error;
        if (!futures[i])
            continue;
        if (complete(futures[i], "muster_future_wait_all()", &error) != MUSTER_OK)
            return mu_report(&error);
        if (!failed && futures[i]->outcome.status != MUSTER_OK)
            failed = futures[i];
    }
    return failed ? mu_future_report(failed) : MUSTER_OK;
}

static size_t first_completed(mu_call *const *calls, size_t count) {
    size_t i = 0;
    while (i < count && !(calls[i] && calls[i]->completed.happened))
        i++;
    return i;
}

static muster_status await_any(const mu_call *example, mu_call *const *calls, size_t count,
                               mu_time timeout, mu_error *error) {
    mu_event *few[64];
    mu_event **events = count <= mu_countof(few) ? few : malloc(count * sizeof(mu_event *));
    if (!events)
        return mu_error_no_memory(error);
    for (size_t i = 0; i < count; i++)
        events[i] = calls[i] ? &calls[i]->completed : NULL;
    mu_wait_end end = await(example, events, count, timeout);
    if (events != few)
        free(events);
    if (end == MU_WAIT_HAPPENED)
        return MUSTER_OK;
    if (end == MU_WAIT_INTERRUPTED)
        return mu_error_set(error, MUSTER_CANCELLED, MU_INTERRUPTED);
    char subject[MU_ERROR_SIZE];
    mu_call_subject(example, subject);
    return mu_error_set(error, MUSTER_TIMED_OUT, "no call completed within %g s; the first is a %s",
                        mu_time_seconds(timeout), subject);
}

muster_status muster_future_wait_any(muster_future *const *futures, size_t count, double timeout,
                                     size_t *index) {
    static const char what[] = "muster_future_wait_any()";
    const mu_call *example = NULL;
    for (size_t i = 0; futures && i < count; i++) {
        example = example ? example : futures[i];
        if (futures[i] && futures[i]->core != example->core)
            return mu_fail(MUSTER_INVALID, "%s was given futures of different agents", what);
    }
    if (!example)
        return mu_fail(MUSTER_INVALID, "%s was given no future to wait for", what);
    mu_error error;
    mu_time limit = 0;
    if (mu_timeout_read(timeout, MU_NEVER, &limit, &error) || lock(example, what, &error))
        return mu_report(&error);
    mu_runtime *runtime = runtime_of(example);
    muster_status status = MUSTER_OK;
    if (first_completed(futures, count) == count) {
        status = prepare_to_block(runtime, what, &error);
        if (status == MUSTER_OK)
            status = await_any(example, futures, count, limit, &error);
    }
    if (status != MUSTER_OK)
        return mu_agent_exit(mu_agent_of(example->core), status, &error);
    if (index)
        *index = first_completed(futures, count);
    mu_runtime_exit_lazily(runtime);
    return MUSTER_OK;
}

bool muster_future_done(muster_future *future) {
    mu_error error;
    if (lock(future, __func__, &error) != MUSTER_OK)
        return true; /* waiting for it fails at once */
    bool done = future->completed.happened;
    mu_runtime_exit(runtime_of(future));
    return done;
}

muster_status muster_future_set_callback(muster_future *future, muster_future_callback callback,
                                         void *context, bool *done) {
    mu_error error;
    if (!callback || !done)
        return mu_fail(MUSTER_INVALID, "muster_future_set_callback() needs a callback and `done`");
    if (lock(future, "muster_future_set_callback()", &error) != MUSTER_OK)
        return mu_report(&error);
    muster_status status = MUSTER_OK;
    *done = future->completed.happened;
    if (future->callback) {
        status = mu_fail(MUSTER_CONFLICT, "the future has a callback already");
    } else if (!*done) {
        future->callback = callback;
        future->callback_context = context;
        future->task.lane = MU_LANE_RESERVE;
    }
    mu_runtime_exit_lazily(runtime_of(future));
    return status;
}

void muster_future_cancel(muster_future *future) {
    mu_error error;
    if (lock(future, __func__, &error) != MUSTER_OK)
        return;
    mu_call_abandon(future, MUSTER_CANCELLED, "cancelled by the caller");
    mu_runtime_exit(runtime_of(future));
}

void muster_future_free(muster_future *future) {
    mu_error error;
    if (!future || lock(future, __func__, &error) != MUSTER_OK)
        return;
    muster_agent *agent = mu_agent_of(future->core);
    mu_call_unref(future);
    mu_agent_exit_after_future(agent);
}
