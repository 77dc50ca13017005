/* A call that has arrived waits in a backlog until the owner accepts it. In plain text, a gate
 * keeps that backlog short.
 *
 * With TLS, gRPC has to own the listening socket, and takes every connection that comes. Once that
 * has failed for want of a descriptor, gRPC 1.51 never tries again. So the socket is inspected, and
 * a server that leaves connections waiting there is replaced. The old one keeps its links. */
#include "rpc/grpc/listen.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "rpc/grpc/dial.h"
#include "rpc/grpc/gate.h"
#include "rpc/grpc/sockets.h"
#include "rpc/grpc/stream.h"

#define INSPECTION_INTERVAL MU_SECOND

enum {
    /* For a connection to shake hands, and for one that carries no call to be closed. */
    STRANGER_MS = 20000,
    STALLS = 2, /* inspections in a row that find connections waiting, and none taken */
};

typedef struct listener {
    mu_transport transport;
    mu_tenant tenant;
    mu_site *site;
    const char *scheme;
    mu_address listening, store;
    struct server *server; /* NULL while a replacement cannot be started */
    mu_gate *gate;         /* NULL with TLS */
    mu_list backlog;
    bool shortage;    /* the owner is to learn of it from accept, and may make room */
    bool owners_move; /* on_pending stays quiet until the owner calls accept */
    mu_timer inspection;
    unsigned stalls;
} listener;

typedef struct server {
    mu_tenant tenant;
    listener *listener; /* NULL once it is stopping */
    mu_site *site;
    grpc_server *grpc;
    mu_grpc_sockets sockets;
    int descriptor; /* gRPC's listening socket, or -1 */
    unsigned arrivals;
    bool requesting, stopped;

    mu_grpc_tag on_call, on_stop;
    grpc_call *call;
    grpc_call_details details;
    grpc_metadata_array headers;
} server;

typedef struct arrival {
    mu_stream stream;
    server *server;
    listener *listener; /* valid while it is in the backlog */
    mu_list node;
    mu_grpc_tag ended;
    int cancelled;
} arrival;

/* A server's end. */

static void disconnect(mu_tenant *tenant) {
    grpc_server_cancel_all_calls(mu_container(tenant, server, tenant)->grpc);
}

static void wind_down(server *self) {
    if (!self->stopped || self->arrivals || self->requesting)
        return;
    grpc_server_destroy(self->grpc);
    mu_grpc_sockets_disclaim(&self->sockets);
    mu_pump_dismiss(&self->tenant);
    mu_site_drop(self->site);
    free(self);
}

static void on_stop(mu_grpc_tag *tag, bool ok) {
    server *self = mu_container(tag, server, on_stop);
    self->stopped = true;
    wind_down(self);
}

static void stop_server(listener *owner) {
    server *self = owner->server;
    if (!self)
        return;
    owner->server = NULL;
    self->listener = NULL;
    grpc_server_shutdown_and_notify(self->grpc, self->site->pump->queue, &self->on_stop);
}

/* Calls. */

static bool has_news(const listener *self) {
    return !self->owners_move && (self->shortage || !mu_list_empty(&self->backlog));
}

static void announce(listener *self) {
    if (has_news(self))
        mu_pump_ready(self->site->pump, &self->tenant);
}

static void on_shortage(void *owner) {
    listener *self = owner;
    self->shortage = true;
    announce(self);
}

static mu_link *leave_backlog(listener *self, arrival *which) {
    mu_list_remove(&which->node);
    if (self->gate)
        mu_gate_note_taken(self->gate);
    return &which->stream.link;
}

static void notify(mu_tenant *tenant) {
    listener *self = mu_container(tenant, listener, tenant);
    if (!has_news(self))
        return;
    self->owners_move = true;
    self->transport.on_pending(&self->transport);
}

static void destroy_arrival(mu_stream *stream) {
    arrival *self = mu_container(stream, arrival, stream);
    self->server->arrivals--;
    wind_down(self->server);
    free(self);
}

static void on_ended(mu_grpc_tag *tag, bool ok) {
    arrival *self = mu_container(tag, arrival, ended);
    mu_stream_end(&self->stream, -EPIPE);
    if (self->cancelled && mu_list_linked(&self->node)) {
        mu_link *link = leave_backlog(self->listener, self);
        link->ops->close(link);
    }
    mu_stream_drop(&self->stream);
}

static void take_call(server *self) {
    static const mu_stream_side side = {.farewell = {.op = GRPC_OP_SEND_STATUS_FROM_SERVER},
                                        .destroy = destroy_arrival};
    bool is_link = grpc_slice_str_cmp(self->details.method, MU_STREAM_METHOD) == 0;
    arrival *new = is_link && self->listener ? calloc(1, sizeof *new) : NULL;
    if (!new) {
        grpc_call_cancel_with_status(
            self->call, is_link ? GRPC_STATUS_UNAVAILABLE : GRPC_STATUS_UNIMPLEMENTED,
            is_link ? "it can take no connection now"
                    : "this port is for Muster's own connections; calls go to MUSTER_GRPC_LISTEN",
            NULL);
        grpc_call_unref(self->call);
        return;
    }
    self->arrivals++;
    new->server = self;
    new->listener = self->listener;
    new->ended.done = on_ended;
    mu_stream_start(&new->stream, &side, self->site->pump, self->call);
    grpc_op end = {.op = GRPC_OP_RECV_CLOSE_ON_SERVER,
                   .data.recv_close_on_server = {&new->cancelled}};
    mu_stream_run(&new->stream, &end, 1, &new->ended);
    self->listener->stalls = 0;
    if (self->listener->gate)
        mu_gate_note_call(self->listener->gate);
    mu_list_append(&self->listener->backlog, &new->node);
    announce(self->listener);
}

static void request_call(server *self) {
    grpc_completion_queue *queue = self->site->pump->queue;
    grpc_call_details_init(&self->details);
    grpc_metadata_array_init(&self->headers);
    self->requesting =
        grpc_server_request_call(self->grpc, &self->call, &self->details, &self->headers, queue,
                                 queue, &self->on_call) == GRPC_CALL_OK;
}

static void on_call(mu_grpc_tag *tag, bool ok) {
    server *self = mu_container(tag, server, on_call);
    if (ok)
        take_call(self);
    grpc_call_details_destroy(&self->details);
    grpc_metadata_array_destroy(&self->headers);
    self->requesting = false;
    if (self->listener)
        request_call(self);
    else
        wind_down(self);
}

/* A server's start. */

static grpc_server *bind_server(listener *owner) {
    mu_grpc_arguments arguments;
    mu_stream_arguments(&arguments);
    mu_grpc_arguments_add(&arguments, GRPC_ARG_MAX_CONCURRENT_STREAMS, 1);
    mu_grpc_arguments_add(&arguments, GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, STRANGER_MS);
    mu_grpc_arguments_add(&arguments, GRPC_ARG_MAX_CONNECTION_IDLE_MS, STRANGER_MS);
    grpc_server *grpc = grpc_server_create(&arguments.all, NULL);
    if (owner->gate) {
        mu_gate_serve(owner->gate, grpc);
        return grpc;
    }
    char text[MU_ENDPOINT_TEXT_SIZE];
    int port = mu_credentials_add_port(owner->site->credentials, grpc,
                                       mu_address_format(&owner->listening, text));
    if (port <= 0) {
        grpc_server_destroy(grpc);
        return NULL;
    }
    mu_address_set_port(&owner->listening, port);
    return grpc;
}

/* gRPC does not say why it could not listen, so the kernel is asked again. */
static int why_not_bound(const mu_address *address) {
    int result = mu_host->socket_listen(&address->any, mu_address_size(address), SOCK_STREAM);
    if (result >= 0)
        close(result);
    bool has_no_ipv6 = result == -EAFNOSUPPORT && mu_address_is_wildcard(address);
    return result >= 0 || has_no_ipv6 ? EADDRINUSE : -result;
}

/* Returns 0 or an errno. */
static int start_server(listener *owner) {
    server *self = calloc(1, sizeof *self);
    if (!self)
        return ENOMEM;
    self->grpc = bind_server(owner);
    if (!self->grpc) {
        free(self);
        return why_not_bound(&owner->listening);
    }
    owner->server = self;
    self->listener = owner;
    self->site = owner->site;
    self->site->holds++;
    self->tenant.abort = disconnect;
    self->on_call.done = on_call;
    self->on_stop.done = on_stop;
    self->sockets = (mu_grpc_sockets){.address = owner->listening, .listens = true};
    mu_grpc_sockets_claim(&self->sockets);
    mu_pump_admit(self->site->pump, &self->tenant);
    grpc_server_register_completion_queue(self->grpc, self->site->pump->queue, NULL);
    grpc_server_start(self->grpc);
    self->descriptor = owner->gate ? -1 : mu_grpc_sockets_find(&self->sockets);
    request_call(self);
    return 0;
}

static void inspect(mu_timer *timer) {
    listener *self = mu_container(timer, listener, inspection);
    mu_timer_start(&self->site->pump->loop->agenda, timer, INSPECTION_INTERVAL);
    if (self->server) {
        struct pollfd query = {.fd = self->server->descriptor, .events = POLLIN};
        self->stalls = poll(&query, 1, 0) == 1 ? self->stalls + 1 : 0;
    }
    if (self->stalls < STALLS)
        return;
    if (!mu_grpc_descriptors_free(2)) {
        on_shortage(self);
        return;
    }
    stop_server(self);
    if (start_server(self) == 0)
        self->stalls = 0;
}

/* The transport. */

static mu_link *transport_dial(mu_transport *transport, const char *address, mu_error *error) {
    listener *self = mu_container(transport, listener, transport);
    mu_address target;
    if (mu_host->find_target(address, self->scheme, &self->store, &target, error) != MUSTER_OK)
        return NULL;
    mu_link *link = mu_site_dial(self->site, &target, NULL, error);
    char text[MU_ENDPOINT_TEXT_SIZE];
    if (!link)
        mu_error_wrap(error, "cannot connect to %s", mu_address_format(&target, text));
    return link;
}

static void check_shortage(listener *self, mu_error *error) {
    if (self->gate) {
        mu_gate_retry(self->gate, error);
    } else if (self->stalls >= STALLS && !mu_grpc_descriptors_free(2)) {
        mu_host->socket_error(error, errno, MUSTER_EXHAUSTED);
        mu_error_wrap(error, "cannot accept a connection");
    }
}

static mu_link *transport_accept(mu_transport *transport, mu_error *error) {
    listener *self = mu_container(transport, listener, transport);
    error->status = MUSTER_OK;
    if (mu_list_empty(&self->backlog)) {
        check_shortage(self, error);
        self->owners_move = self->shortage = error->status != MUSTER_OK;
        return NULL;
    }
    arrival *first = mu_container(self->backlog.next, arrival, node);
    self->owners_move = false;
    leave_backlog(self, first);
    announce(self);
    return mu_stream_adopt(&first->stream);
}

static void transport_close(mu_transport *transport) {
    listener *self = mu_container(transport, listener, transport);
    mu_pump *pump = self->site->pump;
    for (mu_list *node; (node = mu_list_pop(&self->backlog));) {
        mu_link *link = &mu_container(node, arrival, node)->stream.link;
        link->ops->close(link);
    }
    if (self->gate)
        mu_gate_close(self->gate);
    stop_server(self);
    mu_timer_stop(&pump->loop->agenda, &self->inspection);
    mu_pump_dismiss(&self->tenant);
    mu_site_drop(self->site);
    free(self);
    mu_pump_release(pump, false);
}

static int start_in_range(listener *self, int last_port) {
    for (int port = mu_address_port(&self->listening);;) {
        mu_address_set_port(&self->listening, port);
        int number = start_server(self);
        if (number != EADDRINUSE || !port || ++port > last_port)
            return number;
    }
}

static muster_status start(listener *self, const mu_tcp_options *options, bool tls,
                           mu_error *error) {
    mu_loop *loop = self->site->pump->loop;
    if (tls) {
        mu_timer_start(&loop->agenda, &self->inspection, INSPECTION_INTERVAL);
    } else {
        self->gate = mu_gate_open(loop, options, &self->listening, on_shortage, self, error);
        if (!self->gate)
            return error->status;
    }
    int number = start_in_range(self, options->last_port);
    if (!number)
        return MUSTER_OK;
    mu_host->explain_listen(options, number, error);
    return error->status;
}

mu_transport *mu_grpc_listen(mu_loop *loop, const mu_tcp_options *options,
                             const mu_settings *settings, mu_address *listening, mu_error *error) {
    static const mu_transport_ops ops = {transport_dial, transport_accept, transport_close};
    listener *self = malloc(sizeof *self);
    if (!self) {
        mu_error_no_memory(error);
        return NULL;
    }
    *self = (listener){.transport.ops = &ops,
                       .tenant.notify = notify,
                       .site = mu_site_new(loop, settings, error),
                       .scheme = settings->tls ? "grpcs://" : "grpc://",
                       .listening = options->listen,
                       .store = options->store};
    if (!self->site) {
        free(self);
        return NULL;
    }
    mu_list_init(&self->backlog);
    mu_timer_init(&self->inspection, inspect);
    mu_pump_admit(self->site->pump, &self->tenant);
    if (start(self, options, settings->tls, error) != MUSTER_OK) {
        transport_close(&self->transport);
        return NULL;
    }

    *listening = self->listening;
    mu_endpoint advertised = options->advertise;
    if (!advertised.port)
        advertised.port = mu_address_port(listening);
    char text[MU_ENDPOINT_TEXT_SIZE];
    snprintf(self->transport.address, sizeof self->transport.address, "%s%s", self->scheme,
             mu_endpoint_format(&advertised, text));
    return &self->transport;
}
