#include "tests/sim/host.h"

#include <string.h>

const mu_token sim_token = {.enabled = true, .key = "a key for the simulator"};

static void request_turn(sim_host *host, mu_time due) {
    if (due == MU_NEVER || (host->turn.armed && host->turn.due <= due + sim_plan.lag))
        return;
    due = (due > sim_now() ? due : sim_now()) + sim_about(sim_plan.lag);
    if (!host->turn.armed || due < host->turn.due)
        mu_timer_start(&sim.agenda, &host->turn, due - sim_now());
}

static void take_turn(mu_timer *timer) {
    sim_host *host = mu_container(timer, sim_host, turn);
    mu_agenda *agenda = &host->agenda;
    if (sim_now() < host->frozen_until) {
        request_turn(host, host->frozen_until);
        return;
    }
    sim_totals[SIM_TURNS]++;
    agenda->now = sim_now();
    mu_agenda_run_actions(agenda);
    mu_agenda_run_timers(agenda);
    mu_agenda_run_actions(agenda);
    if (host->after_turn)
        host->after_turn(host);
    mu_timer_stop(&sim.agenda, timer);
    request_turn(host, mu_list_empty(&agenda->actions) ? mu_agenda_next_timer(agenda) : sim_now());
}

static void wake(mu_agenda *agenda, mu_event *event) {
    sim_waiter *waiter = event->waiter;
    waiter->wake(waiter);
}

void sim_host_init(sim_host *host, int slot) {
    *host = (sim_host){.slot = slot};
    mu_agenda_init(&host->agenda, sim_now());
    host->agenda.wake = wake;
    mu_timer_init(&host->turn, take_turn);
    mu_list_init(&host->links);
}

void sim_host_disturb(sim_host *host) {
    host->agenda.now = sim_now();
    request_turn(host, sim_now());
}

void sim_host_alarm(sim_host *host, mu_timer *timer, mu_time due) {
    host->agenda.now = sim_now();
    mu_timer_start(&host->agenda, timer, due == MU_NEVER ? MU_NEVER : due - sim_now());
    request_turn(host, due);
}

/* A broken pipe is worth a warning only when the other end broke the protocol. */
static void on_log(muster_log_level level, const char *line, void *context) {
    static const char broken[] = "the pipe to worker";
    const sim_host *host = context;
    sim_trace(host->name, "log: %s", line);
    sim_require(level != MUSTER_LOG_WARNING || strncmp(line, broken, sizeof broken - 1) != 0,
                "protocol", "%s says that %s", host->name, line);
}

void sim_host_logger(sim_host *host, mu_logger *logger) {
    *logger = (mu_logger){.level = sim.tracing ? MUSTER_LOG_DEBUG : MUSTER_LOG_WARNING,
                          .callback = on_log,
                          .context = host};
}
