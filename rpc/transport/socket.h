/* A non-blocking socket on the loop: what the links and listeners of all transports are made of.
 * Only the thread that holds the loop may touch one. */
#ifndef MU_TRANSPORT_SOCKET_H
#define MU_TRANSPORT_SOCKET_H

#include <sys/socket.h>

#include "rpc/transport/loop.h"

enum {
    MU_SOCKET_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC
};

typedef struct mu_socket mu_socket;

/* `events` holds UV_READABLE, UV_WRITABLE or both. A socket that has failed is both. The socket's
 * memory outlives the callback even if it is closed there. */
typedef void (*mu_socket_callback)(mu_socket *socket, int events);

struct mu_socket {
    mu_loop *loop;
    int descriptor; /* -1 once closed */
    int watched;
    mu_list node;
    mu_socket_callback on_event;

    /* Optional, and set after opening. Acts as if the socket were readable, and says whether it
     * was. On a busy socket that saves asking first. */
    bool (*try_reading)(mu_socket *socket);
    uv_poll_t poll;
};

/* Watches for UV_READABLE. Takes over the descriptor and `allocation`, the heap block that holds
 * the socket, and on failure releases both. */
muster_status mu_socket_open(mu_socket *socket, void *allocation, mu_loop *loop, int descriptor,
                             mu_socket_callback on_event, mu_error *error);

/* Asks the kernel about this socket alone, and calls back if it may be ready. For the loop. */
void mu_socket_check(mu_socket *socket);

/* Also for the loop. A withdrawn socket is heard only by mu_socket_check(), so it must be restored
 * before the loop sleeps. */
void mu_socket_withdraw(mu_socket *socket);
void mu_socket_restore(mu_socket *socket);

/* Costs nothing unless `events` is a change. Ignored once closed. */
void mu_socket_watch(mu_socket *socket, int events);

/* Closes the descriptor now, and frees the allocation at the loop's next look at sockets. */
void mu_socket_close(mu_socket *socket);

/* The same, but leaves the descriptor open, and returns it. */
int mu_socket_detach(mu_socket *socket);

/* Closes with a reset, which frees the port at once. An orderly close would keep it for a minute,
 * and a pool that evicts and redials would run out. */
void mu_socket_reset(mu_socket *socket);

static inline bool mu_socket_is_open(const mu_socket *socket) {
    return socket->descriptor >= 0;
}

/* Returns a connected or connecting descriptor, or -1 with a status as mu_transport_ops.dial. */
int mu_socket_connect(const struct sockaddr *address, socklen_t size, int type, mu_error *error);

/* Returns a listening descriptor, or a negative errno. */
int mu_socket_listen(const struct sockaddr *address, socklen_t size, int type);

/* Words an errno. The status is `otherwise` unless descriptors or memory ran out. */
muster_status mu_socket_error(mu_error *error, int number, muster_status otherwise);

#endif
