#include "rpc/transport/listener.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The watch stops only when the owner has let a whole turn pass, which few do. */
static void on_event(mu_socket *socket, int events) {
    mu_listener *listener = mu_container(socket, mu_listener, socket);
    if (listener->owners_move) {
        mu_socket_watch(socket, 0);
        return;
    }
    listener->owners_move = true;
    listener->transport.on_pending(&listener->transport);
}

void *mu_listener_new(size_t size, const mu_transport_ops *ops, mu_loop *loop, int descriptor,
                      mu_error *error) {
    mu_listener *listener = calloc(1, size);
    if (!listener) {
        close(descriptor);
        mu_error_no_memory(error);
        return NULL;
    }
    listener->transport.ops = ops;
    if (mu_socket_open(&listener->socket, listener, loop, descriptor, on_event, error) != MUSTER_OK)
        return NULL;
    return listener;
}

static bool has_waiting(const mu_listener *listener) {
    return poll(&(struct pollfd){.fd = listener->socket.descriptor, .events = POLLIN}, 1, 0) != 0;
}

void *mu_listener_accept(mu_listener *listener, size_t size, int *descriptor, mu_error *error) {
    error->status = MUSTER_OK;
    void *link = malloc(size);
    *descriptor = link ? accept4(listener->socket.descriptor, NULL, NULL, MU_SOCKET_FLAGS) : -1;
    if (*descriptor < 0) {
        int number = link ? errno : ENOMEM;
        free(link);
        link = NULL;
        /* Other errors are those of one connection, which is gone. And a shortage is reported even
         * when nobody waits, which is no reason for the owner to make room. */
        bool shortage =
            number == EMFILE || number == ENFILE || number == ENOMEM || number == ENOBUFS;
        if (shortage && has_waiting(listener)) {
            mu_socket_error(error, number, MUSTER_EXHAUSTED);
            mu_error_wrap(error, "cannot accept a connection");
        }
    }
    listener->owners_move = error->status != MUSTER_OK;
    if (!listener->owners_move)
        mu_socket_watch(&listener->socket, UV_READABLE);
    return link;
}

void mu_listener_close(mu_transport *transport) {
    mu_socket_close(&mu_container(transport, mu_listener, transport)->socket);
}

bool mu_listener_find_url(const char *address, const char *scheme, char rest[MU_ADDRESS_SIZE]) {
    size_t scheme_length = strlen(scheme);
    for (size_t length; *address; address += length + strspn(address + length, " ")) {
        length = strcspn(address, " ");
        if (strncmp(address, scheme, scheme_length) == 0) {
            snprintf(rest, MU_ADDRESS_SIZE, "%.*s", (int)(length - scheme_length),
                     address + scheme_length);
            return true;
        }
    }
    return false;
}
