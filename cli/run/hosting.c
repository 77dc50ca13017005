#include "hosting.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "../command.h"
#include "../environment.h"
#include "../signals.h"

int mu_hosting_decide(mu_hosting *hosting, const char *url, bool invites) {
    hosting->url = url                          ? url
                   : mu_variables_ask_for_tls() ? "grpcs://127.0.0.1:0"
                                                : "tcp://127.0.0.1:0";
    hosting->shared = url || invites;
    hosting->by_rank_zero = url && strncasecmp(url, "file://", strlen("file://")) == 0;
    if (!url || hosting->by_rank_zero) {
        hosting->mode = url ? MUSTER_OFF : MUSTER_ON;
        return 0;
    }
    return mu_variable_switch("MUSTER_STORE_HOST", &hosting->mode);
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
        hosting->url = muster_store_server_url(hosting->server);
        return 0;
    }
    muster_status status = muster_last_error()->status;
    bool hosted_elsewhere = status == MUSTER_CONFLICT || status == MUSTER_UNREACHABLE;
    return hosted_elsewhere && hosting->mode == MUSTER_AUTO ? 0 : mu_complain_of_library();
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
