#include "rpc/grpc/gate.h"

#include <stdlib.h>

/* After this a connection that has made no call gives up its place, and a shortage is retried. */
#define PATIENCE (50 * MU_MILLISECOND)

enum {
    PLACES = 4
};

struct mu_gate {
    mu_loop *loop;
    mu_transport *tcp;
    grpc_server *server;
    grpc_server_credentials *credentials;
    unsigned expected, waiting; /* connections with no call yet, and calls with no owner */
    bool knocked;               /* a connection may be waiting */
    mu_timer timer;
    void (*on_shortage)(void *owner);
    void *owner;
};

muster_status mu_gate_retry(mu_gate *gate, mu_error *error) {
    error->status = MUSTER_OK;
    while (gate->knocked && gate->expected + gate->waiting < PLACES) {
        mu_link *link = gate->tcp->ops->accept(gate->tcp, error);
        if (!link) {
            gate->knocked = error->status != MUSTER_OK;
            break;
        }
        gate->expected++;
        grpc_server_add_channel_from_fd(gate->server, mu_host->tcp_detach(link), gate->credentials);
    }
    if ((gate->expected || error->status != MUSTER_OK) && !gate->timer.armed)
        mu_timer_start(&gate->loop->agenda, &gate->timer, PATIENCE);
    return error->status;
}

static void admit(mu_gate *gate) {
    mu_error error;
    if (mu_gate_retry(gate, &error) != MUSTER_OK)
        gate->on_shortage(gate->owner);
}

static void on_pending(mu_transport *tcp) {
    mu_gate *gate = tcp->owner;
    gate->knocked = true;
    admit(gate);
}

static void on_timer(mu_timer *timer) {
    mu_gate *gate = mu_container(timer, mu_gate, timer);
    gate->expected = 0;
    admit(gate);
}

void mu_gate_note_call(mu_gate *gate) {
    gate->expected -= gate->expected > 0;
    gate->waiting++;
}

void mu_gate_note_taken(mu_gate *gate) {
    gate->waiting--;
    admit(gate);
}

mu_gate *mu_gate_open(mu_loop *loop, const mu_tcp_options *options, mu_address *listening,
                      void (*on_shortage)(void *owner), void *owner, mu_error *error) {
    mu_gate *gate = malloc(sizeof *gate);
    if (!gate) {
        mu_error_no_memory(error);
        return NULL;
    }
    *gate = (mu_gate){.loop = loop, .on_shortage = on_shortage, .owner = owner};
    gate->tcp = mu_host->tcp_listen(loop, options, error);
    if (!gate->tcp) {
        free(gate);
        return NULL;
    }
    gate->tcp->on_pending = on_pending;
    gate->tcp->owner = gate;
    gate->credentials = grpc_insecure_server_credentials_create();
    mu_timer_init(&gate->timer, on_timer);
    *listening = mu_host->tcp_listening(gate->tcp);
    return gate;
}

void mu_gate_serve(mu_gate *gate, grpc_server *server) {
    gate->server = server;
}

void mu_gate_close(mu_gate *gate) {
    mu_timer_stop(&gate->loop->agenda, &gate->timer);
    gate->tcp->ops->close(gate->tcp);
    grpc_server_credentials_release(gate->credentials);
    free(gate);
}
