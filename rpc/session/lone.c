/* Sessions that belong to no agent, and so have a runtime of their own. For any thread that may
 * block. */
#include <stdlib.h>

#include <muster/launcher.h>

#include "rpc/launcher/venue.h"
#include "rpc/session/session.h"

/* The most that the watches of a session with no agent keep busy. They start when needed. */
enum {
    CALLBACK_THREADS = 64
};

typedef struct lone_session {
    muster_store session;
    mu_settings settings;
    mu_token token;
} lone_session;

static muster_status open_session(lone_session *lone, const muster_options *options, bool launched,
                                  mu_error *error) {
    if (mu_settings_read_with(&lone->settings, options,
                              launched ? MU_SETTINGS_HOST : MU_SETTINGS_SESSION,
                              launched ? mu_venue_of_launched : NULL, error) ||
        mu_token_load(&lone->token, &lone->settings, error))
        return error->status;
    lone->settings.handler_threads = lone->settings.max_threads = CALLBACK_THREADS;
    mu_runtime *runtime = mu_runtime_new(&lone->settings, error);
    if (!runtime)
        return error->status;
    mu_session_init(&lone->session, runtime, &lone->settings, &lone->token);
    lone->session.stands_alone = true;
    mu_time deadline = mu_time_add(mu_clock(), lone->settings.join_timeout);
    return mu_session_connect(&lone->session, launched, deadline, error);
}

static void free_session(lone_session *lone) {
    mu_runtime *runtime = lone->session.runtime;
    if (runtime) {
        mu_runtime_enter(runtime);
        mu_session_close(&lone->session);
        mu_runtime_exit(runtime);
        mu_runtime_stop(runtime);
        mu_session_destroy(&lone->session);
        mu_runtime_free(runtime);
    }
    free(lone);
}

static muster_store *new_session(const muster_options *options, bool launched) {
    mu_error error;
    lone_session *lone = calloc(1, sizeof *lone);
    if (!lone)
        mu_error_no_memory(&error);
    else if (open_session(lone, options, launched, &error) == MUSTER_OK)
        return &lone->session;
    else
        free_session(lone);
    mu_report(&error);
    return NULL;
}

muster_store *muster_store_connect(const muster_options *options) {
    return new_session(options, false);
}

muster_store *muster_launcher_meet(const muster_options *options) {
    return new_session(options, true);
}

void muster_store_free(muster_store *store) {
    if (!store || !store->stands_alone || mu_runtime_inherited(store->runtime))
        return;
    if (mu_runtime_task(store->runtime))
        mu_log(&store->settings->logger, MUSTER_LOG_ERROR,
               "muster_store_free was ignored: it would wait for the callback that called it");
    else
        free_session(mu_container(store, lone_session, session));
}
