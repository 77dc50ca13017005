/* <muster/inspect.h>: connecting to a job and calling into it. Any thread. */
#include "rpc/inspect/inspector.h"

#include <stdlib.h>
#include <sys/resource.h>

#include "rpc/life/life.h"
#include "rpc/transport/selector.h"

typedef struct forwarding {
    mu_answer_taker take;
    void *context;
} forwarding;

static muster_status take_if_live(const mu_store_answer *answer, void *context, mu_error *error) {
    const forwarding *next = context;
    if (!answer->member_count)
        return mu_error_set(error, MUSTER_NO_WORKER,
                            "it has no live worker; it has ended, has not begun, or has another "
                            "name");
    return next->take(answer, next->context, error);
}

muster_status mu_inspector_ask(muster_inspector *inspector, mu_time timeout, mu_answer_taker take,
                               void *context, mu_error *error) {
    muster_agent *agent = &inspector->agent;
    if (mu_agent_enter(agent, "a survey", true, error) != MUSTER_OK)
        return error->status;
    muster_status status = mu_session_ask(
        &agent->session, &(mu_store_operation){.kind = MU_STORE_SURVEY},
        mu_time_add(mu_clock(), timeout), NULL, take_if_live, &(forwarding){take, context}, error);
    mu_runtime_exit(agent->runtime);
    if (status == MUSTER_TIMED_OUT)
        mu_error_wrap(error, "the store has not answered");
    return status;
}

/* A worker's variables say how that worker should behave, so none of them is read. */
static void complete_settings(mu_settings *settings) {
    struct rlimit limit = {.rlim_cur = 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t pipes = limit.rlim_cur < MU_MAX_WORLD_SIZE ? limit.rlim_cur * 3 / 4 : MU_MAX_WORLD_SIZE;
    settings->max_pipes = (int)pipes;
    settings->handler_threads = 1;
    settings->max_threads = 2;
    settings->call_timeout = 60 * MU_SECOND;
    settings->idle_timeout = 2 * MU_SECOND;
    settings->max_message_size = SIZE_MAX / 2;
    settings->max_queued_bytes = (size_t)64 << 20;
    strcpy(settings->interface, "lo"); /* a transport must listen, though nobody will dial it */
}

/* Under TLS the choice is between gRPC and shared memory, whatever an address offers. */
static muster_status take_transport(const mu_store_answer *answer, void *context, mu_error *error) {
    mu_settings *settings = context;
    settings->transport = MUSTER_TRANSPORT_SHM;
    for (size_t i = 0; i < answer->member_count; i++) {
        if (strncmp(answer->members[i].address, "grpc", strlen("grpc")) == 0)
            settings->transport = MUSTER_TRANSPORT_GRPC;
        else if (!settings->tls && strstr(answer->members[i].address, "tcp://"))
            settings->transport = MUSTER_TRANSPORT_AUTO;
    }
    return MUSTER_OK;
}

static muster_status visit(muster_inspector *inspector, mu_error *error) {
    muster_agent *agent = &inspector->agent;
    mu_settings *settings = &agent->settings;
    mu_time deadline = mu_time_add(mu_clock(), settings->join_timeout);
    if (mu_session_connect(&agent->session, false, deadline, error) ||
        mu_inspector_ask(inspector, settings->join_timeout, take_transport, settings, error))
        return error->status;
    mu_runtime_enter(agent->runtime);
    mu_transport *transport =
        mu_selector_open(mu_runtime_loop(agent->runtime), settings, &agent->session.route,
                         agent->core.incarnation, error);
    if (transport)
        mu_join_visit(&agent->core, agent->session.backend, transport);
    mu_runtime_exit(agent->runtime);
    return transport ? MUSTER_OK : error->status;
}

static muster_status prepare(muster_agent *agent, const muster_options *options, mu_error *error) {
    if (mu_settings_read(&agent->settings, options, MU_SETTINGS_SESSION, error) ||
        mu_token_load(&agent->token, &agent->settings, error))
        return error->status;
    if (agent->settings.tls && !mu_settings_text(&agent->settings, MU_TLS_CERTIFICATE))
        return mu_error_set(error, MUSTER_INVALID,
                            "looking into a job under TLS takes a certificate, as a worker does; "
                            "set MUSTER_TLS_CERTIFICATE and MUSTER_TLS_KEY to PEM files");
    complete_settings(&agent->settings);
    return mu_agent_start(agent, error);
}

muster_inspector *muster_inspector_connect(const muster_options *options) {
    mu_error error;
    muster_inspector *inspector = calloc(1, sizeof *inspector);
    if (!inspector) {
        mu_error_no_memory(&error);
    } else if (prepare(&inspector->agent, options, &error) != MUSTER_OK) {
        free(inspector);
    } else if (visit(inspector, &error) != MUSTER_OK) {
        mu_error_wrap(&error, "cannot look into job \"%s\"", inspector->agent.settings.job);
        muster_inspector_free(inspector);
    } else {
        return inspector;
    }
    mu_report(&error);
    return NULL;
}

void muster_inspector_free(muster_inspector *inspector) {
    muster_agent_free(inspector ? &inspector->agent : NULL);
}

muster_status muster_inspector_call(muster_inspector *inspector, const char *worker,
                                    const char *function, const muster_message *message,
                                    const muster_call_options *options, muster_message **result) {
    return muster_call(inspector ? &inspector->agent : NULL, worker, function, message, options,
                       result);
}
