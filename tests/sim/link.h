/* One end of a simulated connection. It does all that rpc/transport/transport.h allows: it is late,
 * reads and writes short, calls back for nothing, and loses data to a reset. */
#ifndef SIM_LINK_H
#define SIM_LINK_H

#include "rpc/transport/transport.h"
#include "tests/sim/host.h"

typedef struct sim_link sim_link;

struct sim_link {
    mu_link link;
    int id; /* of the connection */
    int slot;
    sim_link *other;
    sim_host *host; /* NULL until it is accepted */
    mu_list node;   /* in a backlog, and then at the host */
    mu_timer notice;
    struct sim_listener *listener; /* whose transport made it, or NULL */
    bool dialled;

    mu_time connected_at;
    mu_list inbox; /* packets, arrived or on their way */
    size_t queued;
    mu_time last_arrival;
    mu_time ends_at; /* once the inbox is empty */
    int end_errno;
    size_t written;
    bool blocked, closed, silent;
    bool inspected; /* as a pipe */
};

static inline sim_link *sim_link_of(mu_link *link) {
    return mu_container(link, sim_link, link);
}

/* Gives the dialler's end of a new connection, which lasts as long as the run. */
sim_link *sim_link_pair(int id, int from_slot, int to_slot);
void sim_link_adopt(sim_link *self, sim_host *host);

/* The listener's answers to a dial. */
void sim_link_connect(sim_link *dialler);
void sim_link_refuse(sim_link *dialler);

/* Faults, for both ends. */
void sim_link_reset(sim_link *self);
void sim_link_silence(sim_link *self);

#endif
