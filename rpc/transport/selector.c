/* Shared memory and TCP behind one transport. Links come straight from the part that carries them,
 * so the selector costs nothing once they are made. Only the thread that holds the loop may touch
 * it. */
#include "rpc/transport/selector.h"

#include <stdio.h>
#include <stdlib.h>

#include "rpc/grpc/module.h"
#include "rpc/transport/advertise.h"
#include "rpc/transport/shm.h"

/* In order of preference. */
enum {
    SHM,
    TCP,
    PART_COUNT
};

typedef struct selector {
    mu_transport transport;
    mu_loop *loop;
    mu_transport *parts[PART_COUNT];
    bool pending[PART_COUNT]; /* it has said so, and says no more until it is asked to accept */
    size_t next;              /* the parts take turns, so that neither starves the other */
    bool owners_move;         /* on_pending stays quiet until the owner calls accept */
    mu_action reminder;
} selector;

static void announce(selector *self) {
    if (self->owners_move || (!self->pending[SHM] && !self->pending[TCP]))
        return;
    self->owners_move = true;
    self->transport.on_pending(&self->transport);
}

static void on_reminder(mu_action *action) {
    announce(mu_container(action, selector, reminder));
}

static void on_pending(mu_transport *part) {
    selector *self = part->owner;
    self->pending[part == self->parts[SHM] ? SHM : TCP] = true;
    announce(self);
}

static mu_link *selector_accept(mu_transport *transport, mu_error *error) {
    selector *self = mu_container(transport, selector, transport);
    mu_link *link = NULL;
    error->status = MUSTER_OK;
    for (size_t tried = 0; tried < PART_COUNT && !link && error->status == MUSTER_OK; tried++) {
        mu_transport *part = self->parts[self->next];
        link = part->ops->accept(part, error);
        self->pending[self->next] = error->status != MUSTER_OK;
        self->next = (self->next + 1) % PART_COUNT;
    }
    self->owners_move = error->status != MUSTER_OK;
    if (link && self->pending[self->next])
        mu_action_post(&self->loop->agenda, &self->reminder);
    return link;
}

/* A peer on this host with a full backlog is not dialled again by TCP: the pipe would stay slow. */
static mu_link *selector_dial(mu_transport *transport, const char *address, mu_error *error) {
    selector *self = mu_container(transport, selector, transport);
    mu_link *link = self->parts[SHM]->ops->dial(self->parts[SHM], address, error);
    if (link || error->status != MUSTER_UNREACHABLE)
        return link;
    error->status = MUSTER_OK;
    return self->parts[TCP]->ops->dial(self->parts[TCP], address, error);
}

static void close_parts(mu_transport *parts[PART_COUNT]) {
    for (size_t i = 0; i < PART_COUNT; i++)
        parts[i]->ops->close(parts[i]);
}

static void selector_close(mu_transport *transport) {
    selector *self = mu_container(transport, selector, transport);
    close_parts(self->parts);
    mu_action_cancel(&self->reminder);
    free(self);
}

static mu_transport *combine(mu_loop *loop, mu_transport *parts[PART_COUNT], mu_error *error) {
    static const mu_transport_ops ops = {selector_dial, selector_accept, selector_close};
    selector *self = malloc(sizeof *self);
    if (!self) {
        close_parts(parts);
        mu_error_no_memory(error);
        return NULL;
    }
    *self = (selector){.transport.ops = &ops, .loop = loop};
    mu_action_init(&self->reminder, on_reminder);
    for (size_t i = 0; i < PART_COUNT; i++) {
        self->parts[i] = parts[i];
        parts[i]->on_pending = on_pending;
        parts[i]->owner = self;
    }
    snprintf(self->transport.address, sizeof self->transport.address, "%s %s", parts[SHM]->address,
             parts[TCP]->address);
    return &self->transport;
}

mu_transport *mu_selector_open(mu_loop *loop, const mu_settings *settings, const mu_route *route,
                               uint64_t incarnation, mu_error *error) {
    if (settings->transport == MUSTER_TRANSPORT_SHM) {
        mu_transport *shm = mu_shm_listen(loop, incarnation, error);
        if (!shm)
            mu_error_wrap(error, "MUSTER_TRANSPORT is shm, which unlike auto never turns to TCP");
        return shm;
    }

    mu_tcp_options options;
    if (mu_advertise_choose(&options, settings, route, error) != MUSTER_OK)
        return NULL;
    if (settings->transport == MUSTER_TRANSPORT_GRPC) {
        const mu_grpc_module *grpc = mu_grpc_load(error);
        mu_address listening;
        return grpc ? grpc->listen(loop, &options, settings, &listening, error) : NULL;
    }
    mu_transport *tcp = mu_tcp_listen(loop, &options, error);
    if (!tcp || settings->transport == MUSTER_TRANSPORT_TCP)
        return tcp;

    mu_error cause;
    mu_transport *shm = mu_shm_listen(loop, incarnation, &cause);
    if (shm)
        return combine(loop, (mu_transport *[]){[SHM] = shm, [TCP] = tcp}, error);
    mu_log(&settings->logger, MUSTER_LOG_INFO, "using TCP alone: %s", cause.text);
    return tcp;
}
