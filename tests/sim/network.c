#include "tests/sim/network.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/sim/pipes.h"

#define RETRANSMISSION (100 * MU_MILLISECOND)

enum {
    PORT_COUNT = SIM_SLOT_COUNT * SIM_PORTS_IN_A_SLOT
};

/* A dial on its way to its port. */
typedef struct knock {
    mu_timer timer;
    sim_link *dialler;
    int port;
} knock;

static const char scheme[] = "sim://";
static sim_listener *ports[PORT_COUNT]; /* the last to have had each */
static mu_time apart_until[SIM_SLOT_COUNT][SIM_SLOT_COUNT];
static int last_id;

void sim_network_init(void) {
    memset(ports, 0, sizeof ports);
    memset(apart_until, 0, sizeof apart_until);
    last_id = 0;
}

void sim_network_partition(int a, int b, mu_time until) {
    if (until > apart_until[a][b])
        apart_until[a][b] = apart_until[b][a] = until;
}

mu_time sim_network_arrival(int from_slot, int to_slot) {
    mu_time healed = apart_until[from_slot][to_slot];
    return (healed > sim_now() ? healed : sim_now()) + sim_about(sim_plan.latency);
}

static bool is_full(const sim_listener *listener) {
    return listener->port != SIM_STORE_PORT && listener->waiting >= sim_plan.backlog;
}

bool sim_network_is_overrun(int slot) {
    for (int port = slot; port < PORT_COUNT; port += SIM_SLOT_COUNT)
        if (ports[port] && (ports[port]->waiting || sim_now() <= ports[port]->next_knock) &&
            sim_now() - ports[port]->last_accept < 5 * RETRANSMISSION)
            return true;
    return false;
}

static void announce(sim_listener *listener) {
    if (listener->waiting && !listener->announced && !listener->notice.armed)
        sim_host_alarm(listener->host, &listener->notice, sim_now());
}

static void on_notice(mu_timer *timer) {
    sim_listener *listener = mu_container(timer, sim_listener, notice);
    listener->announced = true;
    listener->transport.on_pending(&listener->transport);
}

static void on_knock(mu_timer *timer) {
    knock *self = mu_container(timer, knock, timer);
    sim_link *dialler = self->dialler;
    sim_listener *listener = ports[self->port];
    if (dialler->closed || dialler->silent)
        return;
    if (listener && (listener->host->state == SIM_UNPLUGGED || is_full(listener))) {
        mu_time delay = sim_about(RETRANSMISSION);
        mu_timer_start(&sim.agenda, timer, delay);
        if (is_full(listener) && sim_now() + delay > listener->next_knock)
            listener->next_knock = sim_now() + delay;
    } else if (!listener || listener->closed) {
        sim_link_refuse(dialler);
    } else {
        sim_link_connect(dialler);
        mu_list_append(&listener->backlog, &dialler->other->node);
        listener->waiting++;
        announce(listener);
    }
}

sim_link *sim_network_dial(sim_host *host, int port) {
    int slot = port % SIM_SLOT_COUNT;
    knock *self = sim_keep(sizeof *self);
    self->port = port;
    self->dialler = sim_link_pair(++last_id, host->slot, slot);
    sim_trace(host->name, "link %d dials port %d", last_id, port);
    sim_link_adopt(self->dialler, host);
    mu_timer_init(&self->timer, on_knock);
    mu_timer_start(&sim.agenda, &self->timer, sim_network_arrival(host->slot, slot) - sim_now());
    return self->dialler;
}

static sim_listener *listener_of(mu_transport *transport) {
    sim_listener *listener = mu_container(transport, sim_listener, transport);
    sim_require(!listener->closed, "transport contract", "%s used its transport after closing it",
                listener->host->name);
    return listener;
}

static bool runs_short(const sim_listener *listener, bool dialling, mu_error *error) {
    if (listener->port == SIM_STORE_PORT)
        return false;
    if (listener->links < sim_plan.descriptors &&
        (!dialling || listener->dialled < sim_plan.ports) && !sim_chance(sim_plan.shortage_percent))
        return false;
    sim_totals[SIM_SHORTAGES]++;
    mu_error_set(error, MUSTER_EXHAUSTED, "ports or descriptors ran out");
    return true;
}

static mu_link *hand_over(sim_listener *listener, sim_link *link) {
    if (listener->port == SIM_STORE_PORT)
        return &link->link;
    link->listener = listener;
    listener->links++;
    listener->dialled += link->dialled;
    sim_pipes_admit(link);
    return &link->link;
}

void sim_network_forget(const sim_link *closed) {
    if (!closed->listener)
        return;
    closed->listener->links--;
    closed->listener->dialled -= closed->dialled;
}

/* A full backlog turns a dial away at once, like a Unix socket's, or ignores it, like TCP's. */
static mu_link *dial(mu_transport *transport, const char *address, mu_error *error) {
    sim_listener *listener = listener_of(transport);
    int port = (int)strtol(address + strlen(scheme), NULL, 10);
    if (runs_short(listener, true, error))
        return NULL;
    if (is_full(ports[port]) && sim_chance(70)) {
        sim_totals[SIM_FULL_BACKLOGS]++;
        mu_error_set(error, MUSTER_TIMED_OUT, "its backlog is full");
        return NULL;
    }
    if (ports[port]->closed && ports[port]->host->state != SIM_UNPLUGGED && sim_chance(30)) {
        mu_error_set(error, MUSTER_UNREACHABLE, "nothing listens there");
        return NULL;
    }
    return hand_over(listener, sim_network_dial(listener->host, port));
}

static sim_link *take_waiting(sim_listener *listener) {
    listener->waiting--;
    return mu_container(mu_list_pop(&listener->backlog), sim_link, node);
}

static mu_link *accept_link(mu_transport *transport, mu_error *error) {
    sim_listener *listener = listener_of(transport);
    mu_timer_stop(&listener->host->agenda, &listener->notice);
    listener->announced = listener->waiting && runs_short(listener, false, error);
    if (listener->announced)
        return NULL;
    error->status = MUSTER_OK;
    if (!listener->waiting)
        return NULL;
    sim_link *link = take_waiting(listener);
    sim_trace(listener->host->name, "link %d is accepted", link->id);
    listener->last_accept = sim_now();
    sim_link_adopt(link, listener->host);
    announce(listener);
    return hand_over(listener, link);
}

static void close_transport(mu_transport *transport) {
    sim_listener *listener = listener_of(transport);
    sim_require(!listener->links, "transport contract", "%s closed its transport with %d links",
                listener->host->name, listener->links);
    listener->closed = true;
    mu_timer_stop(&listener->host->agenda, &listener->notice);
    while (listener->waiting) {
        sim_link *link = take_waiting(listener);
        if (listener->host->state == SIM_UNPLUGGED)
            sim_link_silence(link);
        link->link.ops->close(&link->link);
    }
}

mu_transport *sim_network_listen(sim_host *host, int first_choice) {
    static const mu_transport_ops ops = {dial, accept_link, close_transport};
    int port = host->slot + first_choice * SIM_SLOT_COUNT;
    while (ports[port] && !ports[port]->closed)
        port = (port + SIM_SLOT_COUNT) % PORT_COUNT;
    sim_listener *listener = ports[port] = sim_keep(sizeof *listener);
    *listener = (sim_listener){.transport.ops = &ops, .host = host, .port = port};
    snprintf(listener->transport.address, MU_ADDRESS_SIZE, "%s%d", scheme, port);
    mu_list_init(&listener->backlog);
    mu_timer_init(&listener->notice, on_notice);
    return &listener->transport;
}
