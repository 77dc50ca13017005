#include "rpc/grpc/dial.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rpc/grpc/sockets.h"
#include "rpc/grpc/stream.h"

/* In milliseconds. */
enum {
    CONNECT_TIMEOUT = 20000, /* gRPC's own */
    WATCH_INTERVAL = 100,
};

typedef struct dial {
    mu_stream stream;
    mu_site *site;
    grpc_channel *channel;
    mu_grpc_sockets sockets;
    mu_endpoint target;

    mu_grpc_tag greeted, ended, watched;
    bool hurried; /* the pump will wait no longer */
    grpc_metadata_array headers, trailers;
    grpc_status_code status;
    grpc_slice details;

    pthread_t examiner; /* has `cause` to itself until it posts `examined` */
    mu_errand examined;
    mu_error cause;
} dial;

mu_site *mu_site_new(mu_loop *loop, const mu_settings *settings, mu_error *error) {
    mu_site *site = malloc(sizeof *site);
    if (!site) {
        mu_error_no_memory(error);
        return NULL;
    }
    *site = (mu_site){.pump = mu_pump_acquire(loop, error), .holds = 1};
    if (site->pump)
        site->credentials = mu_credentials_new(settings, MU_CREDENTIALS_JOB, error);
    if (site->credentials)
        return site;
    if (site->pump)
        mu_pump_release(site->pump, true);
    free(site);
    return NULL;
}

void mu_site_drop(mu_site *site) {
    if (--site->holds)
        return;
    mu_credentials_free(site->credentials);
    free(site);
}

/* Why a dial failed. */

static void on_examined(mu_grpc_tag *tag, bool ok) {
    dial *self = mu_container(tag, dial, examined.tag);
    pthread_join(self->examiner, NULL);
    self->stream.link.cause = &self->cause;
    mu_stream_end(&self->stream, -ECONNABORTED);
    mu_stream_drop(&self->stream);
}

static void *examine(void *argument) {
    dial *self = argument;
    mu_error finding;
    if (mu_credentials_diagnose(self->site->credentials, &self->sockets.address, self->target.host,
                                &finding))
        self->cause = finding;
    mu_pump_post(self->stream.pump, &self->examined);
    return NULL;
}

/* gRPC gives the kernel's answer only as text. */
static int errno_in(const char *text) {
    static const int numbers[] = {ECONNREFUSED, EHOSTUNREACH,  ENETUNREACH,
                                  ETIMEDOUT,    EADDRNOTAVAIL, EMFILE};
    for (size_t i = 0; i < mu_countof(numbers); i++)
        if (strstr(text, mu_strerror(numbers[i])))
            return numbers[i];
    return 0;
}

static void explain(dial *self) {
    mu_stream *stream = &self->stream;
    mu_error_set(&self->cause, MUSTER_DISCONNECTED, "gRPC says: %.*s",
                 (int)GRPC_SLICE_LENGTH(self->details), GRPC_SLICE_START_PTR(self->details));
    int number = errno_in(self->cause.text);
    mu_error ignored;
    if (number) {
        mu_stream_end(stream, -number);
    } else if (self->status == GRPC_STATUS_UNAVAILABLE &&
               mu_grpc_start_thread(&self->examiner, examine, self, &ignored) == MUSTER_OK) {
        stream->holds++;
    } else {
        stream->link.cause = &self->cause;
        mu_stream_end(stream, -ECONNABORTED);
    }
}

static void on_ended(mu_grpc_tag *tag, bool ok) {
    dial *self = mu_container(tag, dial, ended);
    mu_stream *stream = &self->stream;
    if (self->status == GRPC_STATUS_OK || stream->heard || stream->ownership == MU_STREAM_CLOSED)
        mu_stream_end(stream, -EPIPE);
    else
        explain(self);
    mu_stream_drop(stream);
}

static void on_greeted(mu_grpc_tag *tag, bool ok) {
    mu_stream_drop(&mu_container(tag, dial, greeted)->stream);
}

/* If a channel is destroyed while it waits for the server's first frame, and that then comes, gRPC
 * 1.51 keeps the socket for ever. So a closed dial stays until its attempt has ended either way. */
static grpc_connectivity_state outlast_attempt(dial *self) {
    grpc_connectivity_state state = grpc_channel_check_connectivity_state(self->channel, 0);
    if (state == GRPC_CHANNEL_CONNECTING && !self->hurried) {
        self->stream.holds++;
        grpc_channel_watch_connectivity_state(
            self->channel, state,
            gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                         gpr_time_from_millis(WATCH_INTERVAL, GPR_TIMESPAN)),
            self->stream.pump->queue, &self->watched);
    }
    return state;
}

static void on_watched(mu_grpc_tag *tag, bool ok) {
    dial *self = mu_container(tag, dial, watched);
    outlast_attempt(self);
    mu_stream_drop(&self->stream);
}

static void hurry(mu_tenant *tenant) {
    dial *self = mu_container(tenant, dial, stream.tenant);
    self->hurried = true;
    grpc_call_cancel(self->stream.call, NULL);
}

static bool on_close(mu_stream *stream) {
    mu_pump_release(stream->pump, true);
    /* A server that is about to stop makes the channel idle, and still carries the call. */
    return stream->heard ||
           outlast_attempt(mu_container(stream, dial, stream)) == GRPC_CHANNEL_READY;
}

static void destroy(mu_stream *stream) {
    dial *self = mu_container(stream, dial, stream);
    grpc_metadata_array_destroy(&self->headers);
    grpc_metadata_array_destroy(&self->trailers);
    grpc_slice_unref(self->details);
    grpc_channel_destroy(self->channel);
    mu_grpc_sockets_disclaim(&self->sockets);
    mu_site_drop(self->site);
    free(self);
}

/* The target is a numeric URI, so gRPC looks nothing up. In one, a zone's "%" is "%25". */
static grpc_channel *open_channel(mu_site *site, const mu_address *address, const char *host) {
    char text[MU_ENDPOINT_TEXT_SIZE];
    char target[sizeof text + 16];
    size_t zone = strcspn(mu_address_format(address, text), "%");
    snprintf(target, sizeof target, "%s:%.*s%s%s",
             address->any.sa_family == AF_INET ? "ipv4" : "ipv6", (int)zone, text,
             text[zone] ? "%25" : "", text[zone] ? text + zone + 1 : "");
    mu_grpc_arguments arguments;
    mu_stream_arguments(&arguments);
    mu_grpc_arguments_add(&arguments, GRPC_ARG_MINIMAL_STACK, 1);
    /* A channel is for one attempt, and is gone before it would make another. */
    mu_grpc_arguments_add(&arguments, GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, CONNECT_TIMEOUT);
    return mu_credentials_channel(site->credentials, target, host, &arguments.all);
}

mu_link *mu_site_dial(mu_site *site, const mu_address *address, const char *name, mu_error *error) {
    static const mu_stream_side side = {{.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT}, on_close, destroy};
    dial *self = mu_grpc_descriptors_free(1) ? calloc(1, sizeof *self) : NULL;
    if (!self) {
        mu_host->socket_error(error, errno, MUSTER_SYSTEM);
        return NULL;
    }
    mu_address_to_endpoint(address, &self->target);
    if (name)
        snprintf(self->target.host, sizeof self->target.host, "%s", name);
    self->channel = open_channel(site, address, self->target.host);
    if (!self->channel) {
        free(self);
        mu_error_no_memory(error);
        return NULL;
    }
    site->holds++;
    self->site = site;
    self->sockets.address = *address;
    mu_grpc_sockets_claim(&self->sockets);
    self->greeted.done = on_greeted;
    self->ended.done = on_ended;
    self->watched.done = on_watched;
    self->examined.tag.done = on_examined;

    mu_pump *pump = mu_pump_acquire(site->pump->loop, error); /* it exists, so this cannot fail */
    mu_stream *stream = &self->stream;
    mu_stream_start(stream, &side, pump,
                    grpc_channel_create_call(self->channel, NULL, 0, pump->queue,
                                             grpc_slice_from_static_string(MU_STREAM_METHOD), NULL,
                                             MU_GRPC_FOR_EVER, NULL));
    stream->tenant.abort = hurry;
    grpc_op greeting = {.op = GRPC_OP_RECV_INITIAL_METADATA,
                        .data.recv_initial_metadata = {&self->headers}};
    grpc_op end = {.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
                   .data.recv_status_on_client = {.trailing_metadata = &self->trailers,
                                                  .status = &self->status,
                                                  .status_details = &self->details}};
    mu_stream_run(stream, &greeting, 1, &self->greeted);
    mu_stream_run(stream, &end, 1, &self->ended);
    return mu_stream_adopt(stream);
}

mu_link *mu_grpc_dial(mu_loop *loop, const mu_address *address, const char *name,
                      const mu_settings *settings, mu_error *error) {
    mu_site *site = mu_site_new(loop, settings, error);
    if (!site)
        return NULL;
    mu_link *link = mu_site_dial(site, address, name, error);
    mu_pump_release(site->pump, true);
    mu_site_drop(site);
    return link;
}

void mu_grpc_ends(const mu_link *link, mu_address *local, mu_address *remote) {
    *remote = mu_container(link, dial, stream.link)->sockets.address;

    /* Connecting a datagram socket sends nothing, and takes the same route. */
    int probe = socket(remote->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (connect(probe, &remote->any, mu_address_size(remote)) != 0 ||
        !mu_grpc_socket_end(probe, false, local))
        *local = *remote;
    mu_address_set_port(local, 0);
    if (probe >= 0)
        close(probe);
}
