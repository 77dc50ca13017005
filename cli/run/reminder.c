#include "reminder.h"

enum {
    FIRST_MS = 3000
};

static void on_due(uv_timer_t *timer) {
    mu_reminder *reminder = timer->data;
    const mu_workers *workers = reminder->workers;
    mu_names suspended = mu_workers_suspended(workers);
    mu_names running = mu_workers_running(workers, MU_ALL_REPLICAS);
    mu_names hosts = mu_fellows_awaited(reminder->fellows);
    int ended = workers->count - workers->running - workers->pending;
    if (suspended.count)
        mu_output_say(workers->output, "waiting for %s, suspended by a signal; resume or kill %s",
                      mu_names_finish(&suspended), suspended.count > 1 ? "them" : "it");
    else if (ended && running.count && workers->order->on_failure == MU_FAILURE_CONTINUES)
        mu_output_say(workers->output, "%d of %d workers have ended; waiting for %s", ended,
                      workers->count, mu_names_finish(&running));
    else if (ended == workers->count && hosts.count)
        mu_output_say(workers->output, "no worker runs on this host; waiting for %s %s",
                      hosts.count > 1 ? "hosts" : "host", mu_names_finish(&hosts));
    else
        return;
    uv_timer_start(timer, on_due, reminder->quiet_ms, 0);
    reminder->quiet_ms *= 2;
}

void mu_reminder_init(mu_reminder *reminder, const mu_workers *workers, const mu_fellows *fellows) {
    *reminder = (mu_reminder){.workers = workers, .fellows = fellows};
    uv_timer_init(workers->sweep.loop, &reminder->timer);
    reminder->timer.data = reminder;
}

void mu_reminder_start(mu_reminder *reminder) {
    reminder->quiet_ms = FIRST_MS;
    uv_timer_start(&reminder->timer, on_due, FIRST_MS, 0);
}

void mu_reminder_stop(mu_reminder *reminder) {
    uv_timer_stop(&reminder->timer);
}
