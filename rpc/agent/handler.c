/* <muster/handler.h>: registering functions and answering requests. */
#include <stdarg.h>
#include <stdio.h>

#include "rpc/agent/agent.h"
#include "rpc/core/peer.h"
#include "rpc/core/request.h"

muster_status muster_register(muster_agent *agent, const char *function, muster_handler handler,
                              void *context, const muster_handler_options *options) {
    static const muster_handler_options defaults;
    options = options ? options : &defaults;
    mu_error error;
    if (mu_reserved_check(options->reserved, mu_countof(options->reserved), &error) ||
        mu_agent_enter(agent, "muster_register()", false, &error))
        return mu_report(&error);
    muster_status status =
        mu_function_add(&agent->core, function, handler, context, options, &error);
    if (status != MUSTER_OK)
        mu_error_wrap(&error, "cannot register the function");
    return mu_agent_exit(agent, status, &error);
}

const muster_message *muster_request_message(const muster_request *request) {
    return &request->parcel.message;
}

const char *muster_request_caller(const muster_request *request) {
    return request->peer->name;
}

uint64_t muster_request_caller_incarnation(const muster_request *request) {
    return request->incarnation;
}

const char *muster_request_function(const muster_request *request) {
    return request->function->name;
}

muster_agent *muster_request_agent(const muster_request *request) {
    return mu_agent_of(request->core);
}

bool muster_request_from_outside(const muster_request *request) {
    return request->flags & MU_FLAG_OUTSIDE;
}

bool muster_request_is_one_way(const muster_request *request) {
    return request->flags & MU_FLAG_ONE_WAY;
}

muster_status muster_request_retain_message(muster_request *request, muster_message **message) {
    static const char what[] = "muster_request_retain_message()";
    if (!request || !message)
        return mu_fail(MUSTER_INVALID, "%s was given a NULL request or place", what);
    muster_agent *agent = mu_agent_of(request->core);
    mu_error error;
    *message = NULL;
    if (mu_agent_check(agent, what, false, &error) != MUSTER_OK)
        return mu_report(&error);
    mu_runtime_lock(agent->runtime);
    if (!request->retained)
        request->retained = mu_call_adopt(request->core, &request->parcel);
    if (!request->retained)
        return mu_agent_exit(agent, mu_error_no_memory(&error), &error);
    request->retained->references++;
    *message = &request->retained->reply.message;
    mu_runtime_exit_lazily(agent->runtime);
    return MUSTER_OK;
}

double muster_request_time_left(const muster_request *request) {
    if (request->deadline == MU_NEVER)
        return MUSTER_FOREVER;
    mu_time left = request->deadline - mu_clock();
    return mu_time_seconds(left > 0 ? left : 1);
}

muster_status muster_request_cancelled(const muster_request *request) {
    muster_status why = request->cancelled;
    if (why != MUSTER_OK || mu_clock() < request->deadline)
        return why;
    ((mu_request *)request)->seen_expired = true;
    return MUSTER_TIMED_OUT;
}

void muster_defer(muster_request *request, muster_handler on_cancel, void *context) {
    request->deferred = true;
    request->on_cancel = on_cancel;
    request->cancel_context = context;
}

muster_status mu_agent_begin_answer(const mu_request *request, const char *what, mu_error *error) {
    if (!request) {
        mu_error_set(error, MUSTER_INVALID, "%s was given a NULL request", what);
        return MUSTER_INVALID;
    }
    muster_agent *agent = mu_agent_of(request->core);
    if (mu_runtime_check(agent->runtime, what, false, error) != MUSTER_OK)
        return error->status;
    mu_runtime_lock(agent->runtime);
    if (!request->answered && !request->answering)
        return MUSTER_OK;
    mu_error_set(error, MUSTER_INVALID,
                 "the request from \"%s\" for \"%s\" has been answered already",
                 request->peer->name, request->function->name);
    mu_runtime_exit(agent->runtime);
    return MUSTER_INVALID;
}

muster_status muster_reply(muster_request *request, const muster_message *message) {
    static const muster_message empty;
    mu_error error;
    if (mu_agent_begin_answer(request, "muster_reply()", &error) != MUSTER_OK)
        return mu_report(&error);
    muster_agent *agent = mu_agent_of(request->core);
    const mu_peer *peer = request->peer;
    if (agent->core.references)
        agent->bulk->prepare_reply(request, message);
    mu_outgoing *reply = mu_request_prepare(request, message ? message : &empty, &error);
    if (!reply) {
        mu_error_wrap(&error, "the reply of \"%s\" could not be sent", request->function->name);
        mu_request_fail(request, error.status, 0, error.text);
        return mu_agent_exit(agent, error.status, &error);
    }
    mu_agent_copy(agent, reply);
    /* A deferred answer may come from any thread, which nobody expects back. */
    bool from_handler = mu_runtime_task(agent->runtime);
    mu_request_answer(request, reply);
    mu_agent_exit_after_send(agent, peer, from_handler);
    return MUSTER_OK;
}

muster_status muster_reply_error(muster_request *request, int code, const char *format, ...) {
    char text[MU_MAX_INLINE + 1] = "";
    va_list arguments;
    va_start(arguments, format);
    if (format)
        vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    mu_error error;
    if (mu_agent_begin_answer(request, "muster_reply_error()", &error) != MUSTER_OK)
        return mu_report(&error);
    muster_agent *agent = mu_agent_of(request->core);
    mu_request_fail(request, MUSTER_HANDLER_FAILED, code, text);
    return mu_agent_exit(agent, MUSTER_OK, NULL);
}
