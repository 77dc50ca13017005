#include "hosting.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <muster/launcher.h>

#include "../command.h"
#include "../environment.h"
#include "../signals.h"

static bool starts_with(const char *url, const char *start) {
    return strncasecmp(url, start, strlen(start)) == 0;
}

bool mu_url_is_file(const char *url) {
    return starts_with(url, "file://");
}

bool mu_url_is_redis(const char *url) {
    return starts_with(url, "redis") || starts_with(url, "valkey");
}

/* A password may hold anything, so it runs to the last "@". */
static void set_url(mu_hosting *hosting, const char *url) {
    hosting->url = url;
    const char *end = mu_url_is_file(url) ? NULL : strrchr(url, '@');
    const char *start = strstr(url, "://");
    start = start && start < end ? start + strlen("://") : url;
    const char *colon = end ? memchr(start, ':', (size_t)(end - start)) : NULL;
    snprintf(hosting->shown_url, sizeof hosting->shown_url, "%.*s%s%s",
             (int)((colon ? colon + 1 : start) - url), url, end ? "PASSWORD" : "",
             end ? end : start);
}

int mu_hosting_decide(mu_hosting *hosting, const mu_order *order) {
    const char *url = order->store;
    set_url(hosting, url                          ? url
                     : mu_variables_ask_for_tls() ? "grpcs://127.0.0.1:0"
                                                  : "tcp://127.0.0.1:0");
    /* In these cases the user may be told the address. */
    hosting->shared = url || !order->world_size || order->on_failure == MU_FAILURE_CONTINUES;
    hosting->by_rank_zero = url && mu_url_is_file(url) && !order->meets_under_outer;
    if (order->meets_under_outer || hosting->by_rank_zero || (url && mu_url_is_redis(url)))
        hosting->mode = MUSTER_OFF;
    else if (!url)
        hosting->mode = MUSTER_ON;
    else
        return mu_variable_switch("MUSTER_STORE_HOST", &hosting->mode);
    return 0;
}

/* A line that finds the pipe full is dropped: the store must not wait for a slow reader. */
static void on_log(muster_log_level level, const char *line, void *context) {
    mu_hosting *hosting = context;
    if (!hosting->muted)
        dprintf(hosting->log_fd, "%s\n", line);
}

int mu_hosting_start(mu_hosting *hosting, int log_fd) {
    if (hosting->mode == MUSTER_OFF)
        return 0;
    hosting->log_fd = log_fd;
    muster_options options = {.log_callback = on_log, .log_context = hosting};
    hosting->server = muster_store_server_start(hosting->url, &options);
    if (hosting->server) {
        set_url(hosting, muster_store_server_url(hosting->server));
        return 0;
    }
    muster_status status = muster_last_error()->status;
    bool hosted_elsewhere = status == MUSTER_CONFLICT || status == MUSTER_UNREACHABLE;
    return hosted_elsewhere && hosting->mode == MUSTER_AUTO ? 0 : mu_complain_of_library();
}

/* Most of these come while the launcher waits for the store, before its loop passes output on. */
static void on_session_log(muster_log_level level, const char *line, void *context) {
    const mu_hosting *hosting = context;
    if (!hosting->muted)
        mu_complain(0, "%s", line);
}

muster_store *mu_hosting_connect(mu_hosting *hosting, const mu_order *order, const char *job) {
    muster_options options = {.store = mu_order_store_option(order, order->store),
                              .job = job,
                              .log_callback = on_session_log,
                              .log_context = hosting};
    if (!order->meets_under_outer)
        return muster_store_connect(&options);
    muster_store *store = muster_launcher_meet(&options);
    if (store) {
        hosting->by_session = muster_store_hosted(store) != NULL;
        snprintf(hosting->found_url, sizeof hosting->found_url, "%s", muster_store_url(store));
        set_url(hosting, hosting->found_url);
    }
    return store;
}

bool mu_hosting_is_here(const mu_hosting *hosting) {
    return hosting->server || hosting->by_session;
}

void mu_hosting_mute(mu_hosting *hosting) {
    hosting->muted = true;
}

void mu_hosting_outstay_guests(mu_hosting *hosting, const sigset_t *signals) {
    if (!hosting->server || !hosting->shared ||
        muster_store_server_drain(hosting->server, 0.5) != MUSTER_TIMED_OUT)
        return;
    mu_complain(0,
                "the job has ended, but others use the store at %s; hosting it until they go (%s)",
                hosting->url, muster_last_error()->message);
    while (!mu_signal_interrupts(sigtimedwait(signals, NULL, &(struct timespec){0})))
        if (muster_store_server_drain(hosting->server, 0.25) != MUSTER_TIMED_OUT)
            return;
}

void mu_hosting_stop(mu_hosting *hosting) {
    muster_store_server_free(hosting->server);
}
