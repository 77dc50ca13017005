/* The server of server.h: its port, and the grpc_servers that take turns at it.
 *
 * Once accept() has failed for want of a descriptor, which any stranger can bring about, gRPC 1.51
 * never tries again. So one that leaves connections waiting is relieved by another, and finishes
 * its calls. The mutex is between the queue's thread and whoever starts or closes the server. */
#include "rpc/grpc/server.h"

#include <poll.h>
#include <stdlib.h>

#include "rpc/grpc/arguments.h"
#include "rpc/grpc/credentials.h"
#include "rpc/grpc/exchange.h"
#include "rpc/grpc/queue.h"
#include "rpc/grpc/sockets.h"

/* In milliseconds. */
enum {
    HANDSHAKE_TIMEOUT = 20000,
    IDLE_TIMEOUT = 60000,
    PING_INTERVAL = 60000,
    CLIENT_PING_INTERVAL = 1000, /* the least that is tolerated */
    FAREWELL_GRACE = 200,        /* for clients to hang up before their connections are cut */
};

enum {
    STALLS = 3 /* ticks in a row that find connections waiting */
};

typedef struct shift {
    mu_grpc_reception reception;
    mu_grpc_server *owner;
    mu_list node;
    mu_grpc_tag shut_down;
    struct pollfd listeners[MU_MAX_RESOLVED];
    int stalls;
} shift;

struct mu_grpc_server {
    mu_grpc_queue queue;
    mu_grpc_server_plan plan;
    mu_endpoint endpoint; /* with the port that was given */
    mu_credentials *credentials;
    mu_grpc_sockets sockets[MU_MAX_RESOLVED];
    size_t socket_count;

    pthread_mutex_t mutex;
    pthread_cond_t shift_ended;
    bool serving;
    mu_list shifts;
    shift *current; /* NULL while the port cannot be had again */
};

static void on_deserted(mu_grpc_reception *reception) {
    shift *ended = mu_container(reception, shift, reception);
    mu_grpc_server *self = ended->owner;
    pthread_mutex_lock(&self->mutex);
    grpc_server_destroy(reception->server);
    mu_list_remove(&ended->node);
    free(ended);
    pthread_cond_signal(&self->shift_ended);
    pthread_mutex_unlock(&self->mutex);
}

static void on_shut_down(mu_grpc_tag *tag, bool ok) {
    mu_grpc_reception_release(&mu_container(tag, shift, shut_down)->reception);
}

static grpc_server *create(const mu_grpc_server_plan *plan) {
    mu_grpc_arguments arguments;
    mu_grpc_arguments_init(&arguments, plan->max_message_size);
    mu_grpc_arguments_add(&arguments, GRPC_ARG_MAX_CONCURRENT_STREAMS, plan->max_calls);
    mu_grpc_arguments_add(&arguments, GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, HANDSHAKE_TIMEOUT);
    mu_grpc_arguments_add(&arguments, GRPC_ARG_MAX_CONNECTION_IDLE_MS, IDLE_TIMEOUT);
    mu_grpc_arguments_add(&arguments, GRPC_ARG_KEEPALIVE_TIME_MS, PING_INTERVAL);
    mu_grpc_arguments_add(&arguments, GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    mu_grpc_arguments_add(&arguments, GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                          CLIENT_PING_INTERVAL);
    grpc_resource_quota *quota = grpc_resource_quota_create(NULL);
    grpc_resource_quota_resize(quota, plan->max_buffered);
    mu_grpc_arguments_add_pointer(&arguments, GRPC_ARG_RESOURCE_QUOTA, quota,
                                  grpc_resource_quota_arg_vtable());
    grpc_server *server = grpc_server_create(&arguments.all, NULL);
    grpc_resource_quota_unref(quota);
    return server;
}

static bool bind_shift(mu_grpc_server *self) {
    char address[MU_ENDPOINT_TEXT_SIZE];
    grpc_server *server = create(&self->plan);
    shift *next = malloc(sizeof *next);
    int port = next ? mu_credentials_add_port(self->credentials, server,
                                              mu_endpoint_format(&self->endpoint, address))
                    : 0;
    if (port <= 0) {
        grpc_server_destroy(server);
        free(next);
        return false;
    }
    grpc_server_register_completion_queue(server, self->queue.completions, NULL);
    *next = (shift){.reception = {server, self->queue.completions, self->plan.events,
                                  self->plan.context, 1, on_deserted},
                    .owner = self,
                    .shut_down = {on_shut_down}};
    mu_list_append(&self->shifts, &next->node);
    self->current = next;
    self->endpoint.port = port;
    return true;
}

static void start_shift(mu_grpc_server *self) {
    shift *current = self->current;
    for (size_t i = 0; i < self->socket_count; i++)
        current->listeners[i] = (struct pollfd){mu_grpc_sockets_find(&self->sockets[i]), POLLIN, 0};
    grpc_server_start(current->reception.server);
    mu_grpc_reception_expect(&current->reception);
}

static void end_shift(mu_grpc_server *self) {
    shift *current = self->current;
    self->current = NULL;
    if (current)
        grpc_server_shutdown_and_notify(current->reception.server, self->queue.completions,
                                        &current->shut_down);
}

static bool needs_relief(mu_grpc_server *self) {
    shift *current = self->current;
    if (!current)
        return true;
    current->stalls = poll(current->listeners, self->socket_count, 0) > 0 ? current->stalls + 1 : 0;
    return current->stalls >= STALLS;
}

static void on_tick(mu_grpc_queue *queue) {
    mu_grpc_server *self = mu_container(queue, mu_grpc_server, queue);
    pthread_mutex_lock(&self->mutex);
    if (self->serving && needs_relief(self) && mu_grpc_descriptors_free(4)) {
        end_shift(self);
        if (bind_shift(self))
            start_shift(self);
    }
    pthread_mutex_unlock(&self->mutex);
}

static void server_start(mu_grpc_server *self) {
    pthread_mutex_lock(&self->mutex);
    self->serving = true;
    start_shift(self);
    pthread_mutex_unlock(&self->mutex);
}

static bool await_shift(mu_grpc_server *self) {
    gpr_timespec end = gpr_time_add(gpr_now(GPR_CLOCK_REALTIME),
                                    gpr_time_from_millis(FAREWELL_GRACE, GPR_TIMESPAN));
    return pthread_cond_timedwait(&self->shift_ended, &self->mutex,
                                  &(struct timespec){end.tv_sec, end.tv_nsec}) == 0;
}

static void server_close(mu_grpc_server *self) {
    pthread_mutex_lock(&self->mutex);
    if (self->current && !self->serving)
        grpc_server_start(self->current->reception.server); /* or it would keep its port */
    self->serving = false;
    end_shift(self);
    while (!mu_list_empty(&self->shifts))
        if (!await_shift(self))
            mu_list_each (node, &self->shifts)
                grpc_server_cancel_all_calls(mu_container(node, shift, node)->reception.server);
    pthread_mutex_unlock(&self->mutex);
    for (size_t i = 0; i < self->socket_count; i++)
        mu_grpc_sockets_disclaim(&self->sockets[i]);
    if (self->credentials)
        mu_credentials_free(self->credentials);
    mu_grpc_queue_stop(&self->queue);
    free(self);
}

static void claim_sockets(mu_grpc_server *self) {
    const mu_addresses *addresses = &self->plan.addresses;
    for (; self->socket_count < addresses->count; self->socket_count++) {
        mu_grpc_sockets *sockets = &self->sockets[self->socket_count];
        *sockets =
            (mu_grpc_sockets){.address = addresses->each[self->socket_count], .listens = true};
        mu_address_set_port(&sockets->address, self->endpoint.port);
        mu_grpc_sockets_claim(sockets);
    }
}

static mu_grpc_server *server_open(const mu_grpc_server_plan *plan, int *port, mu_error *error) {
    mu_grpc_server *self = malloc(sizeof *self);
    if (!self) {
        mu_error_no_memory(error);
        return NULL;
    }
    *self = (mu_grpc_server){.queue.on_tick = on_tick,
                             .plan = *plan,
                             .endpoint = plan->settings->grpc_listen,
                             .mutex = PTHREAD_MUTEX_INITIALIZER,
                             .shift_ended = PTHREAD_COND_INITIALIZER};
    mu_list_init(&self->shifts);
    if (mu_grpc_queue_start(&self->queue, error) != MUSTER_OK) {
        free(self);
        return NULL;
    }
    self->credentials = mu_credentials_new(plan->settings, MU_CREDENTIALS_DOOR, error);
    if (self->credentials && bind_shift(self)) {
        claim_sockets(self);
        *port = self->endpoint.port;
        return self;
    }
    if (self->credentials)
        mu_error_set(error, MUSTER_SYSTEM, "gRPC cannot listen there; is the port in use?");
    server_close(self);
    return NULL;
}

const mu_grpc_server_ops mu_grpc_server_table = {
    .open = server_open,
    .start = server_start,
    .close = server_close,
    .read = mu_grpc_exchange_read,
    .write = mu_grpc_exchange_write,
    .finish = mu_grpc_exchange_finish,
};
