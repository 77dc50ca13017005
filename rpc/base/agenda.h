/* The present time and what is due: timers, actions for the end of this turn, and events that
 * threads wait for. It reads no clock. Its owner sets `now` and runs it, be that a loop in real
 * time or a simulator, and nothing here allocates or fails. */
#ifndef MU_BASE_AGENDA_H
#define MU_BASE_AGENDA_H

#include <stdatomic.h>
#include <stdint.h>

#include "rpc/base/list.h"

/* Nanoseconds, either a duration or a moment on a monotonic clock. */
typedef int64_t mu_time;

#define MU_MICROSECOND ((mu_time)1000)
#define MU_MILLISECOND (1000 * MU_MICROSECOND)
#define MU_SECOND (1000 * MU_MILLISECOND)
#define MU_NEVER INT64_MAX

static inline mu_time mu_time_add(mu_time moment, mu_time duration) {
    return duration >= MU_NEVER - moment ? MU_NEVER : moment + duration;
}

static inline mu_time mu_time_min(mu_time a, mu_time b) {
    return a < b ? a : b;
}

/* `seconds` must not be negative or NaN. */
static inline mu_time mu_time_from_seconds(double seconds) {
    return seconds >= 9e9 ? MU_NEVER : (mu_time)(seconds * 1e9);
}

static inline double mu_time_seconds(mu_time time) {
    return (double)time / 1e9;
}

typedef struct mu_timer {
    void (*fire)(struct mu_timer *timer);
    mu_time due;
    bool armed;
    struct mu_timer *child, *sibling, *before; /* a pairing heap */
} mu_timer;

/* Work put off until the end of the turn, to batch it or to get out from under a caller. */
typedef struct mu_action {
    mu_list node;
    void (*run)(struct mu_action *action);
} mu_action;

/* Something that happens once. Zero is "not yet". The last two fields are the waiting side's. */
typedef struct mu_event {
    atomic_bool happened; /* may be read without the lock */
    unsigned waiter_count;
    void *waiter;
} mu_event;

typedef struct mu_agenda {
    mu_time now;
    mu_timer *timers;
    mu_list actions;
    void (*wake)(struct mu_agenda *agenda, mu_event *event); /* for events with waiters */
} mu_agenda;

void mu_agenda_init(mu_agenda *agenda, mu_time now);

/* Each runs what was due on entry, and says whether there was any. */
bool mu_agenda_run_timers(mu_agenda *agenda);
bool mu_agenda_run_actions(mu_agenda *agenda);

static inline mu_time mu_agenda_next_timer(const mu_agenda *agenda) {
    return agenda->timers ? agenda->timers->due : MU_NEVER;
}

static inline void mu_timer_init(mu_timer *timer, void (*fire)(mu_timer *)) {
    *timer = (mu_timer){.fire = fire};
}

/* Arms or moves the timer to fire once, `delay` from now. MU_NEVER stops it. */
void mu_timer_start(mu_agenda *agenda, mu_timer *timer, mu_time delay);
void mu_timer_stop(mu_agenda *agenda, mu_timer *timer);

static inline void mu_action_init(mu_action *action, void (*run)(mu_action *)) {
    mu_list_init(&action->node);
    action->run = run;
}

/* Posting twice runs it once. */
static inline void mu_action_post(mu_agenda *agenda, mu_action *action) {
    if (!mu_list_linked(&action->node))
        mu_list_append(&agenda->actions, &action->node);
}

static inline void mu_action_cancel(mu_action *action) {
    mu_list_remove(&action->node);
}

static inline void mu_event_set(mu_agenda *agenda, mu_event *event) {
    atomic_store_explicit(&event->happened, true, memory_order_release);
    if (event->waiter_count)
        agenda->wake(agenda, event);
}

#endif
