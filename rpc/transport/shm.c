/* Listens and dials in the abstract socket namespace, which leaves no file behind and ends where
 * the network namespace does. Only the thread that holds the loop may touch a transport. */
#include "rpc/transport/shm.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>

#include "rpc/transport/shm_link.h"

#define SCHEME "shm://"

static socklen_t name_socket(struct sockaddr_un *address, const char *name) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = strnlen(name, sizeof address->sun_path - 1);
    memcpy(address->sun_path + 1, name, length);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

static mu_shm_transport *transport_of(mu_transport *base) {
    return mu_container(base, mu_shm_transport, listener.transport);
}

static mu_link *transport_dial(mu_transport *base, const char *address, mu_error *error) {
    char name[MU_ADDRESS_SIZE];
    if (!mu_listener_find_url(address, SCHEME, name)) {
        mu_error_set(error, MUSTER_UNREACHABLE,
                     "the peer offers \"%s\" and not shared memory; give both the same "
                     "MUSTER_TRANSPORT",
                     address);
        return NULL;
    }
    mu_shm_link *link = malloc(sizeof *link);
    if (!link) {
        mu_error_no_memory(error);
        return NULL;
    }
    struct sockaddr_un target;
    socklen_t size = name_socket(&target, name);
    int descriptor = mu_socket_connect((struct sockaddr *)&target, size, SOCK_SEQPACKET, error);
    if (descriptor >= 0)
        return mu_shm_link_open(link, transport_of(base), descriptor, error);
    free(link);
    if (error->status == MUSTER_UNREACHABLE)
        mu_error_wrap(error, "the peer has ended, or is on another host and so needs TCP");
    mu_error_wrap(error, "cannot connect to " SCHEME "%s", name);
    return NULL;
}

static mu_link *transport_accept(mu_transport *base, mu_error *error) {
    mu_shm_transport *transport = transport_of(base);
    int descriptor;
    mu_shm_link *link = mu_listener_accept(&transport->listener, sizeof *link, &descriptor, error);
    return link ? mu_shm_link_open(link, transport, descriptor, error) : NULL;
}

static void transport_close(mu_transport *base) {
    mu_list_remove(&transport_of(base)->poller.node);
    mu_listener_close(base);
}

mu_transport *mu_shm_listen(mu_loop *loop, uint64_t incarnation, mu_error *error) {
    static const mu_transport_ops ops = {transport_dial, transport_accept, transport_close};
    int number = mu_ring_probe();
    if (number) {
        mu_socket_error(error, number, MUSTER_SYSTEM);
        mu_error_wrap(error, "shared memory (a sealed memfd) cannot be had");
        return NULL;
    }

    char name[32];
    snprintf(name, sizeof name, "muster-%016" PRIx64, incarnation);
    struct sockaddr_un address;
    socklen_t size = name_socket(&address, name);
    int descriptor = mu_socket_listen((struct sockaddr *)&address, size, SOCK_SEQPACKET);
    if (descriptor < 0) {
        mu_socket_error(error, -descriptor,
                        descriptor == -EADDRINUSE ? MUSTER_CONFLICT : MUSTER_SYSTEM);
        mu_error_wrap(error, "cannot listen on " SCHEME "%s", name);
        return NULL;
    }

    mu_shm_transport *transport = mu_listener_new(sizeof *transport, &ops, loop, descriptor, error);
    if (!transport)
        return NULL;
    mu_shm_poller_init(transport);
    mu_list_init(&transport->writers);
    mu_timer_init(&transport->sweep, mu_shm_sweep);
    mu_transport *base = &transport->listener.transport;
    snprintf(base->address, sizeof base->address, SCHEME "%s", name);
    return base;
}
