/* TCP links and their listener. Only the thread that holds the loop may touch them.
 *
 * A link needs no "connecting" state: until it is connected the kernel takes and gives nothing,
 * just as if its buffers were full and empty. */
#include "rpc/transport/tcp.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rpc/transport/listener.h"
#include "rpc/transport/vectors.h"

typedef struct tcp_link {
    mu_link link;
    bool blocked; /* on_writable is owed */
    bool heard;   /* a read has given data or a failure, since try_reading() began */
    int failure;  /* the first; the kernel tells it once, to a read or to a write */
    mu_socket socket;
} tcp_link;

typedef struct tcp_transport {
    mu_listener listener;
    mu_address listening, store;
} tcp_transport;

static void watch(tcp_link *link) {
    mu_socket_watch(&link->socket, UV_READABLE | (link->blocked ? UV_WRITABLE : 0));
}

static void on_event(mu_socket *socket, int events) {
    tcp_link *link = mu_container(socket, tcp_link, socket);
    if (events & UV_READABLE)
        link->link.on_readable(&link->link);
    if ((events & UV_WRITABLE) && link->blocked && mu_socket_is_open(socket)) {
        link->blocked = false;
        link->link.on_writable(&link->link);
    }
    watch(link); /* only now, so that a writer which blocks again changes nothing */
}

static bool try_reading(mu_socket *socket) {
    tcp_link *link = mu_container(socket, tcp_link, socket);
    link->heard = false;
    on_event(socket, UV_READABLE);
    return link->heard;
}

static ssize_t fail(tcp_link *link, int number) {
    if (!link->failure)
        link->failure = -number;
    return link->failure;
}

static struct msghdr message_of(const struct iovec *vectors, int count) {
    return (struct msghdr){.msg_iov = (struct iovec *)vectors, .msg_iovlen = (size_t)count};
}

static ssize_t link_write(mu_link *base, const struct iovec *vectors, int count) {
    tcp_link *link = mu_container(base, tcp_link, link);
    int descriptor = link->socket.descriptor;
    struct msghdr message = message_of(vectors, count);
    ssize_t sent = count == 1 ? send(descriptor, vectors->iov_base, vectors->iov_len, MSG_NOSIGNAL)
                              : sendmsg(descriptor, &message, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN)
        return fail(link, errno);
    if (sent < 0)
        sent = 0;
    mu_loop_note_write(link->socket.loop);
    if ((size_t)sent < mu_vectors_of(vectors, count).left) {
        link->blocked = true;
        watch(link);
    }
    return sent;
}

static ssize_t link_read(mu_link *base, const struct iovec *vectors, int count) {
    tcp_link *link = mu_container(base, tcp_link, link);
    int descriptor = link->socket.descriptor;
    struct msghdr message = message_of(vectors, count);
    ssize_t received = count == 1 ? recv(descriptor, vectors->iov_base, vectors->iov_len, 0)
                                  : recvmsg(descriptor, &message, 0);
    if (received < 0 && errno == EAGAIN)
        return 0;
    link->heard = true;
    if (received < 0)
        return fail(link, errno);
    if (received == 0 && mu_vectors_of(vectors, count).left > 0)
        return fail(link, EPIPE);
    return received;
}

static void link_close(mu_link *base) {
    mu_socket *socket = &mu_container(base, tcp_link, link)->socket;
    if (base->settled)
        mu_socket_reset(socket);
    else
        mu_socket_close(socket);
}

int mu_tcp_detach(mu_link *link) {
    return mu_socket_detach(&mu_container(link, tcp_link, link)->socket);
}

static mu_link *open_link(tcp_link *link, mu_loop *loop, int descriptor, mu_error *error) {
    static const mu_link_ops ops = {link_write, link_read, link_close};
    *link = (tcp_link){.link.ops = &ops};
    if (mu_socket_open(&link->socket, link, loop, descriptor, on_event, error) != MUSTER_OK)
        return NULL;
    link->socket.try_reading = try_reading;
    return &link->link;
}

static mu_link *connect_link(mu_loop *loop, const mu_address *address, mu_error *error) {
    tcp_link *link = malloc(sizeof *link);
    if (!link) {
        mu_error_no_memory(error);
        return NULL;
    }
    int descriptor = mu_socket_connect(&address->any, mu_address_size(address), SOCK_STREAM, error);
    if (descriptor >= 0)
        return open_link(link, loop, descriptor, error);
    free(link);
    return NULL;
}

static mu_address end_of(int descriptor, bool remote) {
    mu_address address = {.v6 = {0}};
    socklen_t size = sizeof address;
    if (remote)
        getpeername(descriptor, &address.any, &size);
    else
        getsockname(descriptor, &address.any, &size);
    mu_address_from_system(&address, &address.any);
    return address;
}

void mu_tcp_ends(const mu_link *link, mu_address *local, mu_address *remote) {
    int descriptor = mu_container(link, tcp_link, link)->socket.descriptor;
    *local = end_of(descriptor, false);
    *remote = end_of(descriptor, true);
}

/* Whoever keeps dialling a free port on its own host is in the end given that port as its source,
 * and is connected to itself. A reset frees the port at once for the store that is to come. */
mu_link *mu_tcp_dial(mu_loop *loop, const mu_address *address, mu_error *error) {
    mu_link *link = connect_link(loop, address, error);
    if (!link)
        return NULL;
    int descriptor = mu_container(link, tcp_link, link)->socket.descriptor;
    mu_address local = end_of(descriptor, false);
    if (!mu_address_same_host(&local, address) ||
        mu_address_port(&local) != mu_address_port(address))
        return link;
    (void)connect(descriptor, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
    link_close(link);
    mu_socket_error(error, ECONNREFUSED, MUSTER_UNREACHABLE);
    return NULL;
}

/* A link-local address is advertised without its zone, which is the name of an interface on another
 * host. It is on the link by which this host reaches the store. */
static bool parse_target(const mu_address *store, const char *text, mu_address *target) {
    mu_error ignored;
    mu_endpoint endpoint;
    if (text[0] == ':' && text[1] != ':') {
        char *end;
        long port = strtol(text + 1, &end, 10);
        *target = *store;
        mu_address_set_port(target, (int)port);
        return !*end && port > 0 && port <= UINT16_MAX;
    }
    if (mu_endpoint_parse(&endpoint, text, &ignored) != MUSTER_OK || !endpoint.port ||
        !mu_address_from_endpoint(target, &endpoint))
        return false;
    if (target->any.sa_family == AF_INET6 && store->any.sa_family == AF_INET6 &&
        mu_address_is_link_local(target))
        target->v6.sin6_scope_id = store->v6.sin6_scope_id;
    return true;
}

muster_status mu_tcp_find_target(const char *address, const char *scheme, const mu_address *store,
                                 mu_address *target, mu_error *error) {
    char text[MU_ADDRESS_SIZE];
    bool is_tcp = strcmp(scheme, "tcp://") == 0;
    if (!mu_listener_find_url(address, scheme, text))
        return mu_error_set(
            error, MUSTER_UNREACHABLE,
            "the peer offers \"%s\" and not %s; give both the same MUSTER_TRANSPORT%s", address,
            is_tcp ? "TCP" : scheme, is_tcp ? "" : " and TLS settings");
    if (!parse_target(store, text, target))
        return mu_error_set(error, MUSTER_UNREACHABLE, "\"%s%s\" is not a numeric host and a port",
                            scheme, text);
    return MUSTER_OK;
}

static mu_link *transport_dial(mu_transport *base, const char *address, mu_error *error) {
    tcp_transport *transport = mu_container(base, tcp_transport, listener.transport);
    char text[MU_ENDPOINT_TEXT_SIZE];
    mu_address target;
    if (mu_tcp_find_target(address, "tcp://", &transport->store, &target, error) != MUSTER_OK)
        return NULL;
    mu_link *link = connect_link(transport->listener.socket.loop, &target, error);
    if (!link)
        mu_error_wrap(error, "cannot connect to %s", mu_address_format(&target, text));
    return link;
}

static mu_link *transport_accept(mu_transport *base, mu_error *error) {
    mu_listener *listener = mu_container(base, mu_listener, transport);
    int descriptor;
    tcp_link *link = mu_listener_accept(listener, sizeof *link, &descriptor, error);
    return link ? open_link(link, listener->socket.loop, descriptor, error) : NULL;
}

/* Returns a descriptor, or a negative errno. */
static int listen_in_range(mu_address address, int last_port) {
    for (int port = mu_address_port(&address);;) {
        mu_address_set_port(&address, port);
        int result = mu_socket_listen(&address.any, mu_address_size(&address), SOCK_STREAM);
        if (result == -EAFNOSUPPORT && address.any.sa_family == AF_INET6 &&
            mu_address_is_wildcard(&address))
            address = (mu_address){.v4 = {.sin_family = AF_INET}};
        else if (result != -EADDRINUSE || !port || ++port > last_port)
            return result;
    }
}

void mu_tcp_explain_listen(const mu_tcp_options *options, int number, mu_error *error) {
    int port = mu_address_port(&options->listen);
    if (number == EADDRINUSE && !port)
        mu_error_set(error, MUSTER_EXHAUSTED, "no port is free (see net.ipv4.ip_local_port_range)");
    else if (number == EADDRINUSE && options->last_port > port)
        mu_error_set(error, MUSTER_CONFLICT,
                     "every port from %d to %d is in use; widen MUSTER_PORT_RANGE", port,
                     options->last_port);
    else if (number == EADDRINUSE)
        mu_error_set(error, MUSTER_CONFLICT, "the port is in use");
    else if (number == EADDRNOTAVAIL || number == EAFNOSUPPORT)
        mu_error_set(error, MUSTER_UNREACHABLE, "this host has no such address");
    else
        mu_socket_error(error, number, MUSTER_SYSTEM);
    char text[MU_ENDPOINT_TEXT_SIZE];
    mu_error_wrap(error, "cannot listen on %s", mu_address_format(&options->listen, text));
}

mu_transport *mu_tcp_listen(mu_loop *loop, const mu_tcp_options *options, mu_error *error) {
    static const mu_transport_ops ops = {transport_dial, transport_accept, mu_listener_close};
    int descriptor = listen_in_range(options->listen, options->last_port);
    if (descriptor < 0) {
        mu_tcp_explain_listen(options, -descriptor, error);
        return NULL;
    }
    tcp_transport *transport = mu_listener_new(sizeof *transport, &ops, loop, descriptor, error);
    if (!transport)
        return NULL;
    transport->listening = end_of(descriptor, false);
    transport->store = options->store;

    mu_endpoint advertised = options->advertise;
    if (!advertised.port)
        advertised.port = mu_address_port(&transport->listening);
    mu_transport *base = &transport->listener.transport;
    char text[MU_ENDPOINT_TEXT_SIZE];
    snprintf(base->address, sizeof base->address, "tcp://%s",
             mu_endpoint_format(&advertised, text));
    return base;
}

mu_address mu_tcp_listening(const mu_transport *transport) {
    return mu_container(transport, tcp_transport, listener.transport)->listening;
}
