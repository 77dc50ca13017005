#include "rpc/transport/loop.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "rpc/transport/socket.h"

/* Sockets are checked on every turn for this long after one was used, and otherwise this often. */
#define SOCKET_INTERVAL (200 * MU_MICROSECOND)

/* Polling epoll contends with the sender for its lock, which adds 2 us to a round trip. So while
 * one socket has all the traffic it is asked directly, and the others this often. */
#define OTHERS_INTERVAL (25 * MU_MICROSECOND)

enum {
    GLANCES = 24,
    /* Even unasked, epoll is told of each arrival while the socket is locked. After a streak this
     * long, that costs more than the system calls that withdraw the socket and restore it. */
    LONG_STREAK = 64,
};

static mu_time read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * MU_SECOND + now.tv_nsec;
}

mu_time mu_clock(void) {
    return read_clock(CLOCK_MONOTONIC);
}

mu_time mu_coarse_clock(void) {
    return read_clock(CLOCK_MONOTONIC_COARSE);
}

static muster_status refuse(mu_error *error, int number) {
    bool no_descriptor = number == EMFILE || number == ENFILE;
    return mu_error_set(error, no_descriptor ? MUSTER_EXHAUSTED : MUSTER_SYSTEM,
                        "cannot make an event loop: %s", mu_strerror(number));
}

muster_status mu_loop_init(mu_loop *loop, mu_error *error) {
    *loop = (mu_loop){.alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE)};
    if (loop->alarm < 0)
        return refuse(error, errno);
    int result = uv_loop_init(&loop->uv);
    if (result < 0) {
        close(loop->alarm);
        return refuse(error, -result);
    }
    mu_agenda_init(&loop->agenda, mu_clock());
    mu_list_init(&loop->pollers);
    return MUSTER_OK;
}

void mu_loop_destroy(mu_loop *loop) {
    while (mu_agenda_run_actions(&loop->agenda)) {
    }
    uv_run(&loop->uv, UV_RUN_NOWAIT); /* the close callbacks */
    uv_loop_close(&loop->uv);
    close(loop->alarm);
}

static bool sockets_due(const mu_loop *loop) {
    mu_time now = loop->agenda.now;
    return mu_list_empty(&loop->pollers) || loop->watches_changed ||
           now - loop->socket_used < SOCKET_INTERVAL ||
           now - loop->sockets_checked >= SOCKET_INTERVAL;
}

static bool check_sockets(mu_loop *loop) {
    mu_time now = loop->agenda.now;
    loop->socket_event = false;
    if (loop->withdrawn && loop->withdrawn != loop->favourite)
        mu_socket_restore(loop->withdrawn);
    if (loop->favourite && !loop->withdrawn && loop->streak >= LONG_STREAK)
        mu_socket_withdraw(loop->favourite);
    bool all_due = loop->watches_changed || now - loop->sockets_checked >= OTHERS_INTERVAL;
    if (loop->favourite)
        mu_socket_check(loop->favourite);
    /* An event of the favourite's is acted on first, but may not put the others off for long. */
    if (!loop->favourite || (all_due && !loop->socket_event) ||
        now - loop->sockets_checked >= SOCKET_INTERVAL) {
        loop->watches_changed = false;
        loop->sockets_checked = now;
        uv_run(&loop->uv, UV_RUN_NOWAIT);
    }
    if (loop->socket_event)
        loop->socket_used = now;
    return loop->socket_event;
}

static bool poll_memory(mu_loop *loop) {
    loop->memory_stirred = false;
    bool happened = false;
    mu_list_each (node, &loop->pollers) {
        mu_poller *poller = mu_container(node, mu_poller, node);
        happened |= poller->poll(poller);
    }
    return happened;
}

bool mu_loop_glance(mu_loop *loop) {
    for (int i = 0; i < GLANCES && !sockets_due(loop); i++) {
        if (poll_memory(loop)) {
            mu_agenda_run_actions(&loop->agenda);
            return true;
        }
    }
    return false;
}

bool mu_loop_turn(mu_loop *loop) {
    /* What was left to be written goes before the clock is read: a peer may be waiting for it. */
    bool happened = mu_agenda_run_actions(&loop->agenda);
    loop->agenda.now = mu_clock();
    happened |= poll_memory(loop);
    if (sockets_due(loop))
        happened |= check_sockets(loop);
    /* After I/O, so that a process that was held up reads its answers before it gives up on them.
     */
    happened |= mu_agenda_run_timers(&loop->agenda);
    happened |= mu_agenda_run_actions(&loop->agenda);
    return happened;
}

bool mu_loop_rest(mu_loop *loop) {
    loop->streak = 0;
    if (loop->withdrawn)
        mu_socket_restore(loop->withdrawn);
    if (mu_loop_needs_turn(loop, loop->agenda.now))
        return false;
    mu_list_each (node, &loop->pollers) {
        mu_poller *poller = mu_container(node, mu_poller, node);
        if (!poller->rest(poller))
            return false;
    }
    loop->sockets_checked = 0; /* they are what will end the sleep */
    loop->favourite = NULL;
    return true;
}

bool mu_loop_sleep(mu_loop *loop, mu_time until) {
    struct pollfd watched[] = {{.fd = loop->alarm, .events = POLLIN},
                               {.fd = uv_backend_fd(&loop->uv), .events = POLLIN}};
    mu_time left = until - mu_clock();
    struct timespec timeout = {left / MU_SECOND, left % MU_SECOND};
    if (left > 0)
        ppoll(watched, mu_countof(watched), until == MU_NEVER ? NULL : &timeout, NULL);
    return watched[0].revents != 0;
}

void mu_loop_ring(mu_loop *loop, unsigned times) {
    eventfd_write(loop->alarm, times);
}

bool mu_loop_hush(mu_loop *loop) {
    eventfd_t count;
    return eventfd_read(loop->alarm, &count) == 0;
}
