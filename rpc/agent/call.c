/* The ways to make a call. */
#include <stdio.h>

#include "rpc/agent/agent.h"
#include "rpc/agent/future.h"
#include "rpc/core/peer.h"

/* A timeout for which a hundredth of a second more does not matter. */
#define LONG_TIMEOUT MU_SECOND

static const muster_call_options default_options;
static const muster_message empty_message;

static muster_status refuse(const mu_call_plan *plan, const mu_error *why) {
    char subject[MU_ERROR_SIZE];
    snprintf(subject, sizeof subject, "call to \"%.127s\" function \"%.127s\" was not sent",
             plan->worker ? plan->worker : "", plan->function ? plan->function : "");
    mu_report_detail(&(muster_error){.status = why->status, .detail = why->text}, subject);
    return why->status;
}

static muster_status check_destinations(const muster_call_options *options, mu_error *error) {
    if (options->into_count && !options->into)
        return mu_error_set(error, MUSTER_INVALID, "it has an into_count, but `into` is NULL");
    for (size_t i = 0; i < options->into_count; i++) {
        const muster_tensor *into = &options->into[i];
        if (into->device && into->device != MUSTER_DEVICE_CPU)
            return mu_error_set(error, MUSTER_INVALID,
                                "into[%zu] is not in CPU memory (DLPack device type %d)", i,
                                into->device);
        if (mu_reserved_check(into->reserved, mu_countof(into->reserved), error))
            return mu_error_wrap(error, "into[%zu]", i);
    }
    return MUSTER_OK;
}

static muster_status check_plan(mu_call_plan *plan, mu_time default_timeout, mu_error *error) {
    const muster_call_options *options = plan->options;
    if (!(plan->worker_size = mu_name_measure("worker", plan->worker, error)) ||
        !(plan->function_size = mu_name_measure("function", plan->function, error)) ||
        mu_reserved_check(options->reserved, mu_countof(options->reserved), error) ||
        mu_timeout_read(options->timeout, default_timeout, &plan->timeout, error))
        return error->status;
    if (options->callback && (plan->flags & (MU_FLAG_AWAITED | MU_FLAG_ONE_WAY)))
        return mu_error_set(error, MUSTER_INVALID, "only muster_call_async() takes a callback");
    return check_destinations(options, error);
}

/* A handler's calls are nested, and those that it could wait for carry on its chain. So are those
 * of another agent's inline task, which must no more wait for credit than ours. */
static void inherit(mu_call_plan *plan, const mu_runtime *runtime, bool has_future) {
    const mu_task *any = mu_runtime_any_task();
    const mu_task *own = any ? mu_runtime_task(runtime) : NULL;
    if (own || (any && mu_task_is_inline(any)))
        plan->flags |= MU_FLAG_NESTED;
    if (has_future || (plan->flags & MU_FLAG_AWAITED))
        plan->parent = own;
}

/* Gives a call that is under way, with the lock held and a reference to drop; or NULL, having
 * reported why. The future is handed over first, since a callback may run, and free it, before this
 * returns. */
static mu_call *submit(muster_agent *agent, mu_call_plan *plan, const muster_message *message,
                       const char *what, muster_future **future) {
    mu_error error;
    plan->options = plan->options ? plan->options : &default_options;
    if (check_plan(plan, agent ? agent->settings.call_timeout : 0, &error) ||
        mu_agent_check(agent, what, plan->flags & MU_FLAG_AWAITED, &error)) {
        refuse(plan, &error);
        return NULL;
    }
    if (plan->timeout >= LONG_TIMEOUT)
        plan->leeway = mu_runtime_enter_roughly(agent->runtime);
    else
        mu_runtime_enter(agent->runtime);
    mu_runtime_note_call(agent->runtime);
    inherit(plan, agent->runtime, future);
    if (agent->core.references && message && !(plan->flags & MU_FLAG_OUTSIDE))
        agent->bulk->survey(&agent->core, message, &plan->margins);
    mu_call *call = mu_call_new(&agent->core, plan, message ? message : &empty_message, &error);
    if (call)
        mu_agent_copy(agent, call->outgoing);
    if (!call || mu_call_start(call, &error) != MUSTER_OK) {
        refuse(plan, &error);
    } else {
        if (future) {
            *future = call;
            call->references++;
        }
        if (call->provisional)
            mu_future_await(call, &call->admitted);
        if (!call->provisional)
            return call;
        mu_future_report(call);
        if (future) {
            *future = NULL;
            call->references--;
        }
    }
    if (call)
        mu_call_unref(call);
    mu_runtime_exit(agent->runtime);
    return NULL;
}

/* The first call to a quiet peer leaves at once. */
muster_status mu_agent_start_call(muster_agent *agent, mu_call_plan *plan,
                                  const muster_message *message, const char *what,
                                  muster_future **future) {
    mu_call *call = submit(agent, plan, message, what, future);
    if (!call)
        return muster_last_error()->status;
    const mu_peer *peer = call->peer;
    mu_call_unref(call);
    mu_agent_exit_after_send(agent, peer, peer && !mu_list_empty(&peer->sent));
    return MUSTER_OK;
}

static muster_status call_and_wait(muster_agent *agent, mu_call_plan *plan,
                                   const muster_message *message, muster_message **result) {
    mu_call *call = submit(agent, plan, message, "muster_call()", NULL);
    if (!call)
        return muster_last_error()->status;
    mu_future_await(call, &call->completed);
    muster_status status = mu_future_report(call);
    if (status == MUSTER_OK && result)
        *result = &call->reply.message;
    else
        mu_call_unref(call);
    mu_runtime_exit(agent->runtime);
    return status;
}

muster_status mu_agent_call(muster_agent *agent, mu_call_plan *plan, const muster_message *message,
                            muster_message **result) {
    plan->flags |= MU_FLAG_AWAITED;
    if (result)
        *result = NULL;
    if (!message || !message->release)
        return call_and_wait(agent, plan, message, result);
    /* Here a refusal and a failure look alike, so the memory is released in either case. */
    muster_message borrowed = *message;
    borrowed.release = NULL;
    muster_status status = call_and_wait(agent, plan, &borrowed, result);
    message->release(message->release_context);
    return status;
}

muster_status muster_call(muster_agent *agent, const char *worker, const char *function,
                          const muster_message *message, const muster_call_options *options,
                          muster_message **result) {
    mu_call_plan plan = {worker, function, .options = options};
    return mu_agent_call(agent, &plan, message, result);
}

void muster_result_free(muster_message *result) {
    if (result)
        muster_future_free(mu_container(result, mu_call, reply.message));
}

muster_status mu_agent_call_async(muster_agent *agent, mu_call_plan *plan,
                                  const muster_message *message, muster_future **future) {
    if (future) {
        *future = NULL;
    } else if (!plan->options || !plan->options->callback) {
        mu_error error;
        mu_error_set(&error, MUSTER_INVALID,
                     "it has neither a future nor a callback; use muster_call_one_way()");
        return refuse(plan, &error);
    }
    return mu_agent_start_call(agent, plan, message, "muster_call_async()", future);
}

muster_status muster_call_async(muster_agent *agent, const char *worker, const char *function,
                                const muster_message *message, const muster_call_options *options,
                                muster_future **future) {
    mu_call_plan plan = {worker, function, .options = options};
    return mu_agent_call_async(agent, &plan, message, future);
}

muster_status mu_agent_call_from_outside(muster_agent *agent, const char *worker,
                                         const char *function, const muster_message *message,
                                         const muster_call_options *options,
                                         muster_future **future) {
    mu_call_plan plan = {worker, function, .options = options, .flags = MU_FLAG_OUTSIDE};
    return mu_agent_start_call(agent, &plan, message, "the front door", future);
}

muster_status muster_call_one_way(muster_agent *agent, const char *worker, const char *function,
                                  const muster_message *message,
                                  const muster_call_options *options) {
    mu_call_plan plan = {worker, function, .options = options, .flags = MU_FLAG_ONE_WAY};
    return mu_agent_start_call(agent, &plan, message, "muster_call_one_way()", NULL);
}
