/* Waiting for I/O: turn the loop while things happen, poll briefly if that has been paying, sleep.
 */
#include <sched.h>

#include "rpc/runtime/threads.h"

/* A poll that the user has made longer than this offers the processor to others from then on, since
 * the peer that it waits for may be queued behind it. */
#define YIELD_AFTER (50 * MU_MICROSECOND)

/* Waking a peer can take longer than a poll lasts, above all on a virtual machine. Two workers
 * would then each give up just before the other answers, for ever. So a poll grows, to at most this
 * many times its length, while that would have sufficed. */
#define MOST_STRETCH 4

/* A thread that we wake is likely to begin another wait, with a timer for its first report. If our
 * sleep ends before that, it need not wake us to say so. */
#define SHORT_SLEEP (4 * MU_SECOND)

enum {
    MOST_MISSES = 8 /* where polling never pays, one wait in 2^8 tries it */
};

bool mu_drive_once(mu_runtime *runtime) {
    bool happened = mu_loop_turn(&runtime->loop);
    runtime->last_turn = runtime->loop.agenda.now;
    return happened;
}

static bool is_done(const mu_runtime *runtime, const mu_thread *self) {
    if (self->crew_of)
        return mu_runtime_has_tasks(runtime) || runtime->state != MU_RUNTIME_RUNNING;
    return mu_guest_done(runtime, self) || mu_scheduler_ready_inline(&runtime->scheduler);
}

/* How long to poll for. A thread that has just been woken needs the processor more than we do. */
static mu_time poll_allowance(mu_runtime *runtime) {
    const mu_settings *settings = runtime->settings;
    if (!settings->poll_adapts)
        return settings->poll;
    if (runtime->to_wake)
        return 0;
    if (runtime->polls_to_skip) {
        runtime->polls_to_skip--;
        return 0;
    }
    return settings->poll << runtime->poll_doublings;
}

/* A poll was given up, and the wait ended after this long in all. */
static void stretch_poll(mu_runtime *runtime, mu_time waited) {
    mu_time poll = runtime->settings->poll;
    if (waited >= poll * MOST_STRETCH)
        runtime->poll_doublings = 0;
    else
        while (poll << runtime->poll_doublings <= waited)
            runtime->poll_doublings++;
}

/* Polling fails when the peer is slow, or needs this very processor. Either way, try less often. */
static void score_poll(mu_runtime *runtime, bool paid) {
    if (paid) {
        runtime->poll_misses /= 2;
        return;
    }
    runtime->polls_to_skip = (1U << runtime->poll_misses) - 1;
    runtime->poll_misses += runtime->poll_misses < MOST_MISSES;
}

static void yield(mu_runtime *runtime) {
    mu_runtime_unlock(runtime);
    sched_yield();
    mu_runtime_lock(runtime);
}

/* False if the loop needs another turn first. */
static bool sleep_on_loop(mu_runtime *runtime, mu_thread *self) {
    mu_loop *loop = &runtime->loop;
    if (!mu_loop_rest(loop)) {
        mu_runtime_give_way(runtime);
        return false;
    }
    mu_time until = mu_agenda_next_timer(&loop->agenda);
    if (runtime->to_wake)
        until = mu_time_min(until, loop->agenda.now + SHORT_SLEEP);
    if (!self->crew_of)
        until = mu_time_min(until, self->deadline);
    runtime->driver_wakes = until;
    self->state = MU_THREAD_ASLEEP;
    mu_runtime_unlock(runtime);
    bool alarm = mu_loop_sleep(loop, until);
    mu_runtime_lock(runtime);
    bool rung = self->state == MU_THREAD_RUNG;
    self->state = MU_THREAD_AWAKE;
    if (rung) {
        while (!mu_loop_hush(loop))
            yield(runtime);
    } else if (alarm) {
        /* It rings for a driver that was deposed in its sleep, and stops when that has run. */
        yield(runtime);
    }
    return true;
}

void mu_drive(mu_runtime *runtime, mu_thread *self) {
    const mu_agenda *agenda = &runtime->loop.agenda;
    bool polling = false;
    bool glanced = false;
    bool missed = false;
    bool kept_awake = false;
    mu_time quiet_since = 0;
    mu_time allowance = 0;
    runtime->driver = self;
    while (runtime->driver == self) {
        /* Never two in a row, or a long transfer would keep timers and sockets from their turn. */
        glanced = polling && !glanced && mu_loop_glance(&runtime->loop);
        bool happened = glanced || mu_drive_once(runtime);
        if (happened && (self->crew_of || !mu_scheduler_ready(&runtime->scheduler)))
            mu_runtime_beat(runtime);
        bool done = is_done(runtime, self);
        if (kept_awake && !happened && !done) {
            /* That turn only made ready for the sleep: the same wait goes on, its poll spent. */
            kept_awake = !sleep_on_loop(runtime, self);
            continue;
        }
        if (polling && (happened || done))
            score_poll(runtime, true);
        if (missed)
            stretch_poll(runtime, agenda->now - quiet_since);
        missed = kept_awake = false;
        if (done) {
            runtime->driver = NULL;
            return;
        }
        if (happened)
            mu_crew_delegate(runtime);
        if (happened || !polling) {
            quiet_since = agenda->now;
            allowance = poll_allowance(runtime);
            polling = allowance > 0;
        } else if (agenda->now - quiet_since >= allowance) {
            score_poll(runtime, false);
            polling = false;
            missed = true;
        }

        if (!polling)
            kept_awake = !sleep_on_loop(runtime, self);
        else if (!runtime->settings->poll_adapts && agenda->now - quiet_since >= YIELD_AFTER)
            yield(runtime);
        else
            mu_runtime_give_way(runtime);
    }
}
