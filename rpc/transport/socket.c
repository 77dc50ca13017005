#include "rpc/transport/socket.h"

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* Every open socket of the process. A forked child closes its copies, which it cannot use, and
 * which would hide this process's death from its peers and its store for as long as the child
 * lived. */
static mu_list everyone = {&everyone, &everyone};
static pthread_mutex_t everyone_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_once = PTHREAD_ONCE_INIT;

static void lock_everyone(void) {
    pthread_mutex_lock(&everyone_mutex);
}

static void unlock_everyone(void) {
    pthread_mutex_unlock(&everyone_mutex);
}

static void close_inherited(void) {
    for (mu_list *node; (node = mu_list_pop(&everyone));)
        close(mu_container(node, mu_socket, node)->descriptor);
    unlock_everyone();
}

static void watch_forks(void) {
    pthread_atfork(lock_everyone, unlock_everyone, close_inherited);
}

static void on_poll(uv_poll_t *poll, int status, int events) {
    mu_socket *socket = mu_container(poll, mu_socket, poll);
    mu_loop_note_event(socket->loop, socket);
    if (status < 0) {
        /* libuv has stopped the handle and does not know the cause. The next read or write will
         * learn it, and data may still wait behind it, so the watch goes on. */
        int watched = socket->watched;
        socket->watched = 0;
        mu_socket_watch(socket, watched);
        events = UV_READABLE | UV_WRITABLE;
    }
    socket->on_event(socket, events);
}

void mu_socket_check(mu_socket *socket) {
    mu_loop *loop = socket->loop;
    if (socket == loop->withdrawn && socket->try_reading && socket->watched == UV_READABLE) {
        /* It is the latest and the favourite already, so there is no more to note. */
        loop->socket_event |= socket->try_reading(socket);
        return;
    }
    struct pollfd query = {.fd = socket->descriptor,
                           .events = (short)((socket->watched & UV_READABLE ? POLLIN : 0) |
                                             (socket->watched & UV_WRITABLE ? POLLOUT : 0))};
    if (poll(&query, 1, 0) != 1)
        return;
    if (query.revents & (POLLIN | POLLOUT))
        on_poll(&socket->poll, 0,
                (query.revents & POLLIN ? UV_READABLE : 0) |
                    (query.revents & POLLOUT ? UV_WRITABLE : 0));
    else
        loop->favourite = NULL; /* an error, which is left for libuv to report */
}

static void tell_libuv(mu_socket *socket) {
    uv_poll_start(&socket->poll, socket->watched, on_poll); /* with no events, this stops it */
    mu_loop_note_watch(socket->loop);
}

void mu_socket_withdraw(mu_socket *socket) {
    socket->loop->withdrawn = socket;
    uv_poll_stop(&socket->poll);
}

void mu_socket_restore(mu_socket *socket) {
    socket->loop->withdrawn = NULL;
    tell_libuv(socket);
}

void mu_socket_watch(mu_socket *socket, int events) {
    if (events == socket->watched || !mu_socket_is_open(socket))
        return;
    socket->watched = events;
    if (socket != socket->loop->withdrawn)
        tell_libuv(socket);
}

muster_status mu_socket_open(mu_socket *socket, void *allocation, mu_loop *loop, int descriptor,
                             mu_socket_callback on_event, mu_error *error) {
    *socket = (mu_socket){.loop = loop, .descriptor = descriptor, .on_event = on_event};
    int result = uv_poll_init(&loop->uv, &socket->poll, descriptor);
    if (result < 0) {
        close(descriptor);
        free(allocation);
        return mu_socket_error(error, -result, MUSTER_EXHAUSTED);
    }
    socket->poll.data = allocation;
    pthread_once(&fork_once, watch_forks);
    lock_everyone();
    mu_list_append(&everyone, &socket->node);
    unlock_everyone();
    mu_socket_watch(socket, UV_READABLE);
    return MUSTER_OK;
}

static void on_closed(uv_handle_t *handle) {
    free(handle->data);
}

int mu_socket_detach(mu_socket *socket) {
    if (socket->loop->withdrawn == socket)
        socket->loop->withdrawn = NULL;
    if (socket->loop->latest == socket)
        socket->loop->latest = socket->loop->favourite = NULL;
    lock_everyone();
    mu_list_remove(&socket->node);
    unlock_everyone();
    uv_close((uv_handle_t *)&socket->poll, on_closed); /* no hurry: it only frees memory */
    int descriptor = socket->descriptor;
    socket->descriptor = -1;
    return descriptor;
}

void mu_socket_close(mu_socket *socket) {
    shutdown(socket->descriptor, SHUT_RDWR); /* a child that is about to exec may hold a copy */
    close(mu_socket_detach(socket));
}

void mu_socket_reset(mu_socket *socket) {
    struct linger none = {.l_onoff = 1};
    setsockopt(socket->descriptor, SOL_SOCKET, SO_LINGER, &none, sizeof none);
    close(mu_socket_detach(socket));
}

muster_status mu_socket_error(mu_error *error, int number, muster_status otherwise) {
    if (number == EMFILE)
        return mu_error_set(error, MUSTER_EXHAUSTED,
                            "this process is out of descriptors; raise its limit (ulimit -n)");
    if (number == ENFILE)
        otherwise = MUSTER_EXHAUSTED;
    else if (number == ENOMEM || number == ENOBUFS)
        otherwise = MUSTER_NO_MEMORY;
    return mu_error_set(error, otherwise, "%s", mu_strerror(number));
}

static void set_option(int descriptor, int level, int name, int value) {
    setsockopt(descriptor, level, name, &value, sizeof value);
}

/* The kernel would queue megabytes beyond what it can send. Urgent frames would wait behind those,
 * and they would have left the cache by the time that they were sent. */
enum {
    MOST_UNSENT = 32 << 10
};

/* Accepted sockets inherit the options from their listener. */
static int make_socket(int family, int type) {
    int descriptor = socket(family, type | MU_SOCKET_FLAGS, 0);
    if (descriptor >= 0 && family != AF_UNIX) {
        set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);
        set_option(descriptor, IPPROTO_TCP, TCP_NOTSENT_LOWAT, MOST_UNSENT);
    }
    return descriptor;
}

int mu_socket_connect(const struct sockaddr *address, socklen_t size, int type, mu_error *error) {
    int descriptor = make_socket(address->sa_family, type);
    if (descriptor >= 0 && (connect(descriptor, address, size) == 0 || errno == EINPROGRESS))
        return descriptor;
    if (errno == EAGAIN)
        mu_error_set(error, MUSTER_TIMED_OUT, "too many connections wait there to be accepted");
    else if (errno == EADDRNOTAVAIL)
        mu_error_set(error, MUSTER_EXHAUSTED,
                     "no local port or address is free (see net.ipv4.ip_local_port_range)");
    else
        mu_socket_error(error, errno, MUSTER_UNREACHABLE);
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}

int mu_socket_listen(const struct sockaddr *address, socklen_t size, int type) {
    int descriptor = make_socket(address->sa_family, type);
    if (descriptor < 0)
        return -errno;
    if (address->sa_family != AF_UNIX)
        set_option(descriptor, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address->sa_family == AF_INET6)
        set_option(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    /* The kernel cuts the backlog down to the most that it allows. */
    if (bind(descriptor, address, size) == 0 && listen(descriptor, INT_MAX) == 0)
        return descriptor;
    int number = errno;
    close(descriptor);
    return -number;
}
