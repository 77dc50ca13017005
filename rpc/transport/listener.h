/* The accepting half of a transport that is built on sockets, with the pausing that transport.h
 * promises. Only the thread that holds the loop may touch it. */
#ifndef MU_TRANSPORT_LISTENER_H
#define MU_TRANSPORT_LISTENER_H

#include "rpc/transport/socket.h"
#include "rpc/transport/transport.h"

/* Comes first in its transport's struct. */
typedef struct mu_listener {
    mu_transport transport;
    mu_socket socket;
    bool owners_move; /* on_pending stays quiet until the owner calls accept */
} mu_listener;

/* Makes a zeroed transport of `size` bytes around a listening descriptor, which it takes over even
 * if it fails. */
void *mu_listener_new(size_t size, const mu_transport_ops *ops, mu_loop *loop, int descriptor,
                      mu_error *error);

/* Gives a descriptor and `size` bytes for its link. The memory comes first, so that a connection
 * for which there is none stays in the backlog. NULL as mu_transport_ops.accept. */
void *mu_listener_accept(mu_listener *listener, size_t size, int *descriptor, mu_error *error);

void mu_listener_close(mu_transport *transport);

/* Copies what follows `scheme` ("tcp://") in a transport's address. False if it has no such URL. */
bool mu_listener_find_url(const char *address, const char *scheme, char rest[MU_ADDRESS_SIZE]);

#endif
