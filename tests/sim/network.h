/* The simulated network: ports, backlogs, delays and partitions. A port's number gives its slot. */
#ifndef SIM_NETWORK_H
#define SIM_NETWORK_H

#include "tests/sim/link.h"

enum {
    SIM_PORTS_IN_A_SLOT = 4,
    SIM_STORE_PORT = SIM_STORE_SLOT,
};

typedef struct sim_listener {
    mu_transport transport;
    sim_host *host;
    int port;
    mu_list backlog;
    int waiting;        /* in the backlog */
    mu_time next_knock; /* the latest that is due from a dial that found the backlog full */
    mu_timer notice;
    bool announced, closed;
    int links, dialled; /* open now */
    mu_time last_accept;
} sim_listener;

void sim_network_init(void);

/* Takes the lowest free port of the host's slot from the given one on, so that a worker may get a
 * dead one's. */
mu_transport *sim_network_listen(sim_host *host, int first_choice);

/* A connection outside any transport's limits. */
sim_link *sim_network_dial(sim_host *host, int port);

/* What is sent between two slots is held up until then. */
void sim_network_partition(int a, int b, mu_time until);

/* Whether dials wait for this slot although it has just accepted one. */
bool sim_network_is_overrun(int slot);

/* For links. */
mu_time sim_network_arrival(int from_slot, int to_slot);
void sim_network_forget(const sim_link *closed);

#endif
