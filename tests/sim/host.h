/* A simulated process: an agenda that is given a turn whenever something on it is due, a little
 * late, unless the process is frozen. */
#ifndef SIM_HOST_H
#define SIM_HOST_H

#include "rpc/wire/token.h"
#include "tests/sim/plan.h"
#include "tests/sim/run.h"
#include "tests/sim/totals.h"

/* A killed process is still wound down, to free its memory, but the world sees none of that. */
typedef enum sim_host_state {
    SIM_RUNNING,
    SIM_KILLED,    /* its connections close */
    SIM_UNPLUGGED, /* they fall silent */
} sim_host_state;

typedef struct sim_host {
    mu_agenda agenda;
    mu_timer turn;
    void (*after_turn)(struct sim_host *host); /* optional */
    char name[24];
    int slot;
    sim_host_state state;
    mu_time frozen_until;
    mu_list links;
} sim_host;

/* What a mu_event's `waiter` points to. */
typedef struct sim_waiter {
    void (*wake)(struct sim_waiter *waiter);
} sim_waiter;

extern const mu_token sim_token;

void sim_host_init(sim_host *host, int slot);
void sim_host_logger(sim_host *host, mu_logger *logger);

/* For anything that touches a host from outside its turn: sets its clock, and gives it a turn. */
void sim_host_disturb(sim_host *host);

/* Arms one of the host's timers, from anywhere. */
void sim_host_alarm(sim_host *host, mu_timer *timer, mu_time due);

static inline void sim_event_watch(mu_event *event, sim_waiter *waiter) {
    event->waiter = waiter;
    event->waiter_count = 1;
}

#endif
