/* The event loop under the real transports: libuv for descriptors, an agenda for time, and pollers
 * for memory that changes without a descriptor saying so.
 *
 * A turn never blocks, and sleeping touches no state. So the owner can guard the loop with a lock,
 * let any thread that holds the lock use it, and drop the lock just to sleep. */
#ifndef MU_TRANSPORT_LOOP_H
#define MU_TRANSPORT_LOOP_H

#include <uv.h>

#include "rpc/base/agenda.h"
#include "rpc/base/error.h"

/* Is on the loop's list only while it has memory to look at, and removes itself. */
typedef struct mu_poller {
    mu_list node;

    /* Asks writers not to ring, and calls back for whatever is ready. True if anything was. This is
     * the only place where ringing is turned off: elsewhere the loop's thread may be asleep. */
    bool (*poll)(struct mu_poller *poller);

    /* Asks writers to ring, then rechecks, without calling back. False if something is ready. */
    bool (*rest)(struct mu_poller *poller);
} mu_poller;

typedef struct mu_loop {
    uv_loop_t uv; /* for uv_poll_t handles alone; timers go on the agenda */
    mu_agenda agenda;
    mu_list pollers;
    int alarm; /* an eventfd that ends a sleep */

    bool watches_changed; /* libuv has changes that the kernel learns of at the next turn */
    bool memory_stirred;  /* a poller has work that nothing will ring for */
    bool socket_event;
    mu_time socket_used, sockets_checked;

    /* The socket of the latest event; and the same, if it also had the one before. */
    struct mu_socket *latest, *favourite;
    unsigned streak;             /* events in a row of that socket, with no sleep between */
    struct mu_socket *withdrawn; /* a favourite that epoll does not watch for now */
} mu_loop;

mu_time mu_clock(void);

/* Several times cheaper, and behind by up to MU_COARSE_TICK. */
mu_time mu_coarse_clock(void);
#define MU_COARSE_TICK (10 * MU_MILLISECOND)

muster_status mu_loop_init(mu_loop *loop, mu_error *error);

/* Everything on the loop must have been closed. */
void mu_loop_destroy(mu_loop *loop);

/* Runs actions, reads the clock, then runs I/O and timers. True if anything happened. Descriptors
 * cost a system call to check, so while only memory is busy they are checked now and then. */
bool mu_loop_turn(mu_loop *loop);

/* For a thread that is polling: looks at memory for a fraction of a microsecond, and at nothing
 * else. True if anything happened. */
bool mu_loop_glance(mu_loop *loop);

/* Prepares to sleep. False if there is work, so that another turn must come first. */
bool mu_loop_rest(mu_loop *loop);

/* Sleeps until a descriptor is ready, the alarm rings or `until` has come, and says whether the
 * alarm rang. It rings until each mu_loop_ring() has had its mu_loop_hush(). None needs the lock.
 */
bool mu_loop_sleep(mu_loop *loop, mu_time until);
void mu_loop_ring(mu_loop *loop, unsigned times);
bool mu_loop_hush(mu_loop *loop); /* false if it has not been rung yet */

/* Whether something has been left for the loop that a thread asleep until `until` would miss. */
static inline bool mu_loop_needs_turn(const mu_loop *loop, mu_time until) {
    return loop->watches_changed || loop->memory_stirred || !mu_list_empty(&loop->agenda.actions) ||
           mu_agenda_next_timer(&loop->agenda) < until;
}

/* Transports call these: after uv_poll_start(); in each uv_poll_t callback; and on
 * writing data to a socket, since an answer is then likely to come by one. */
static inline void mu_loop_note_watch(mu_loop *loop) {
    loop->watches_changed = true;
}

static inline void mu_loop_note_event(mu_loop *loop, struct mu_socket *socket) {
    loop->streak = loop->latest == socket ? loop->streak + 1 : 0;
    loop->favourite = loop->latest == socket ? socket : NULL;
    loop->latest = socket;
    loop->socket_event = true;
}

static inline void mu_loop_note_write(mu_loop *loop) {
    loop->socket_used = loop->agenda.now;
}

/* Has the pollers run, even if the loop's thread is asleep. */
static inline void mu_loop_note_memory(mu_loop *loop) {
    loop->memory_stirred = true;
}

#endif
