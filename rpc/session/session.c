/* Waiting for a store's answers, and the end of a session. Any thread, under the runtime's lock. */
#include "rpc/session/session.h"

#include <muster/launcher.h>

#include "rpc/session/store_file.h"
#include "rpc/session/watch.h"
#include "store/server.h"

#define HURRY_INTERVAL (200 * MU_MILLISECOND)

typedef struct question {
    mu_store_operation operation;
    mu_agenda *agenda;
    mu_answer_taker take;
    void *context;
    mu_error *error;
    muster_status status;
    mu_event answered;
} question;

void mu_session_init(muster_store *session, mu_runtime *runtime, const mu_settings *settings,
                     const mu_token *token) {
    *session = (muster_store){.runtime = runtime, .settings = settings, .token = token};
    mu_list_init(&session->watches);
}

const char *muster_store_url(const muster_store *store) {
    if (!store || !*store->url)
        return "";
    const mu_url *given = &store->settings->store;
    return given->scheme == MU_URL_REDIS ? given->login.url : store->url;
}

muster_store_server *muster_store_hosted(const muster_store *store) {
    return store ? store->server : NULL;
}

muster_status mu_session_check(const muster_store *session, const char *what, mu_error *error) {
    if (!session)
        return mu_error_set(error, MUSTER_INVALID, "the store is NULL");
    return mu_runtime_check(session->runtime, what, true, error);
}

muster_status mu_session_submit(muster_store *session, mu_store_operation *operation,
                                mu_error *error) {
    if (session->backend)
        return session->backend->ops->submit(session->backend, operation, error);
    if (session->closed.happened)
        return mu_error_set(error, MUSTER_SHUT_DOWN, "the store session has been closed");
    return mu_error_set(error, MUSTER_INVALID, "the agent has no store until it has joined");
}

static void on_answer(mu_store_operation *operation, const mu_store_answer *answer) {
    question *asked = mu_container(operation, question, operation);
    if (answer->status != MUSTER_OK)
        asked->status = mu_error_set(asked->error, answer->status, "%s", answer->text);
    else if (asked->take)
        asked->status = asked->take(answer, asked->context, asked->error);
    mu_event_set(asked->agenda, &asked->answered);
}

muster_status mu_session_ask(muster_store *session, const mu_store_operation *operation,
                             mu_time deadline, const char *subject, mu_answer_taker take,
                             void *context, mu_error *error) {
    question asked = {.operation = *operation,
                      .agenda = &mu_runtime_loop(session->runtime)->agenda,
                      .take = take,
                      .context = context,
                      .error = error};
    asked.operation.on_answer = on_answer;
    if (mu_session_submit(session, &asked.operation, error))
        return error->status;
    mu_time began = mu_clock();
    for (mu_time now = began;;) {
        mu_time until = subject ? now + mu_log_interval(now - began) : MU_NEVER;
        mu_wait_end end =
            mu_runtime_block(session->runtime, &asked.answered, mu_time_min(until, deadline));
        if (end == MU_WAIT_HAPPENED)
            return asked.status;
        if (end == MU_WAIT_INTERRUPTED) {
            session->backend->ops->cancel(session->backend, &asked.operation);
            return mu_error_set(error, MUSTER_CANCELLED, MU_INTERRUPTED);
        }
        now = mu_clock();
        if (now >= deadline)
            break;
        mu_log(&session->settings->logger, MUSTER_LOG_WARNING, "still waiting for %s after %.0f s",
               subject, mu_time_seconds(now - began));
    }
    session->backend->ops->cancel(session->backend, &asked.operation);
    mu_time allowed = deadline > began ? deadline - began : 0;
    mu_time milliseconds = (allowed + MU_MILLISECOND / 2) / MU_MILLISECOND;
    return mu_error_set(error, MUSTER_TIMED_OUT, "timed out after %g s",
                        (double)milliseconds / 1000);
}

void mu_session_close(muster_store *session) {
    if (session->closed.happened)
        return;
    mu_agenda *agenda = &mu_runtime_loop(session->runtime)->agenda;
    mu_event_set(agenda, &session->closed);
    if (session->dialling)
        mu_event_set(agenda, session->dialling);
    if (session->backend)
        session->backend->ops->close(session->backend);
}

static void stop_hosting(muster_store *session) {
    if (!session->server)
        return;
    if (session->settings->store.scheme == MU_URL_FILE)
        mu_store_file_remove(session->settings->store.path, mu_server_identity(session->server));
    muster_store_server_free(session->server);
    session->server = NULL;
}

void mu_session_linger(muster_store *session, mu_time patience) {
    const mu_logger *logger = &session->settings->logger;
    mu_time began = mu_clock();
    mu_time deadline = mu_time_add(began, patience);
    char workers[MU_ERROR_SIZE];
    mu_time next_log = mu_time_min(began + mu_log_interval(0), deadline);
    for (mu_time now = began; session->server && now < deadline && !session->hurried;) {
        if (mu_server_drain(session->server, mu_time_min(now + HURRY_INTERVAL, next_log),
                            workers) ||
            mu_interrupted())
            break;
        now = mu_clock();
        if (now < next_log)
            continue;
        mu_log(logger, MUSTER_LOG_WARNING, "%s after %.0f s: it is in use by %s",
               now < deadline ? "still hosting the store" : "stopping the store",
               mu_time_seconds(now - began), workers);
        next_log = mu_time_min(now + mu_log_interval(now - began), deadline);
    }
    stop_hosting(session);
}

void mu_session_destroy(muster_store *session) {
    stop_hosting(session);
    mu_watches_destroy(session);
    if (session->backend)
        session->backend->ops->free(session->backend);
    session->backend = NULL;
}
