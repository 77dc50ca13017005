/* Threads that wait in Muster: the user's own, and handlers. */
#include "rpc/runtime/threads.h"

/* A caller that has come back this soon, this many times running, is expected to again. */
#define PROMPT (100 * MU_MICROSECOND)
enum {
    PROMPT_CALLS = 16
};

bool mu_guest_done(const mu_runtime *runtime, const mu_thread *guest) {
    return mu_any_happened(guest->events, guest->event_count) ||
           runtime->loop.agenda.now >= guest->deadline;
}

/* An event names one waiter. Where it has had several, all guests look. */
void mu_guest_wake(mu_agenda *agenda, mu_event *event) {
    mu_runtime *runtime = mu_container(agenda, mu_runtime, loop.agenda);
    if (event->waiter) {
        mu_thread_wake(runtime, event->waiter);
        return;
    }
    mu_list_each (node, &runtime->guests)
        mu_thread_wake(runtime, mu_container(node, mu_thread, guest_node));
}

static void warn_if_crowded(mu_runtime *runtime) {
    int limit = runtime->scheduler.max_threads / 2;
    if (runtime->scheduler.blocked < limit || runtime->warned_of_crowding)
        return;
    runtime->warned_of_crowding = true;
    mu_log(&runtime->settings->logger, MUSTER_LOG_WARNING,
           "%d handlers are waiting in Muster, so only nested and serial requests are dispatched "
           "for now; use muster_defer() rather than wait, or raise MUSTER_MAX_THREADS",
           limit);
}

static void check_in(mu_runtime *runtime, mu_thread *self, bool for_calls) {
    mu_list_init(&self->node);
    mu_list_append(&runtime->guests, &self->guest_node);
    for (size_t i = 0; i < self->event_count; i++)
        if (self->events[i])
            self->events[i]->waiter = self->events[i]->waiter_count++ ? NULL : self;
    runtime->guest_expected = false;
    mu_thread *handler = mu_task_thread(runtime);
    if (!handler)
        return;
    if (runtime->runner == handler)
        runtime->runner = NULL;
    if (for_calls)
        mu_scheduler_block(&runtime->scheduler, handler->task);
    else
        mu_scheduler_pause(&runtime->scheduler);
    warn_if_crowded(runtime);
}

/* The next delegation finds another standby, if one is still needed. */
static void resign(mu_runtime *runtime, const mu_thread *self) {
    if (runtime->standby == self)
        runtime->standby = NULL;
}

static void check_out(mu_runtime *runtime, mu_thread *self) {
    mu_list_remove(&self->guest_node);
    resign(runtime, self);
    for (size_t i = 0; i < self->event_count; i++)
        if (self->events[i])
            self->events[i]->waiter_count--;
    mu_task *task = mu_runtime_task(runtime);
    if (task)
        mu_scheduler_unblock(&runtime->scheduler, task);
}

static void park(mu_runtime *runtime, mu_thread *self) {
    mu_runtime_run_actions(runtime);
    if (mu_guest_done(runtime, self))
        return;
    mu_crew_delegate(runtime);
    if (runtime->standby == self)
        mu_crew_stand_by(runtime, self, self->deadline);
    else
        mu_thread_park(runtime, self, self->deadline, 0);
}

bool mu_runtime_wait(mu_runtime *runtime, mu_event *event, mu_time deadline) {
    if (event->happened)
        return true;
    mu_thread self = {.events = &event, .event_count = 1, .deadline = deadline};
    check_in(runtime, &self, false);
    while (!mu_guest_done(runtime, &self))
        park(runtime, &self);
    check_out(runtime, &self);
    return event->happened;
}

static bool is_prompt(const mu_runtime *runtime) {
    return runtime->prompt_calls >= PROMPT_CALLS;
}

void mu_runtime_note_call(mu_runtime *runtime) {
    mu_time now = runtime->loop.agenda.now;
    if (now - runtime->last_call < PROMPT) {
        runtime->prompt_calls += !is_prompt(runtime);
    } else {
        runtime->prompt_calls = 0;
        runtime->guest_expected = false;
    }
    runtime->last_call = now;
}

static void drive(mu_runtime *runtime, mu_thread *self) {
    resign(runtime, self);
    mu_drive(runtime, self);
    /* What is left once our own wait is over falls to the next driver. */
    for (mu_task *task; (task = mu_scheduler_take_inline(&runtime->scheduler));) {
        mu_task_run(runtime, self, task);
        if (mu_guest_done(runtime, self))
            break;
    }
}

bool mu_runtime_await(mu_runtime *runtime, mu_event *const *events, size_t count,
                      mu_time deadline) {
    if (mu_any_happened(events, count))
        return true;
    mu_thread self = {.events = events, .event_count = count, .deadline = deadline};
    check_in(runtime, &self, true);
    while (!mu_guest_done(runtime, &self)) {
        /* Taking the loop from the crew and giving it back costs more than one hand-off. */
        if (runtime->driver && runtime->driver->crew_of && is_prompt(runtime))
            mu_crew_depose(runtime);
        if (!runtime->driver) {
            drive(runtime, &self);
            continue;
        }
        mu_list_append(&runtime->understudies, &self.node);
        park(runtime, &self);
        mu_list_remove(&self.node);
    }
    check_out(runtime, &self);
    runtime->last_call = runtime->loop.agenda.now;
    runtime->guest_expected = !runtime->driver && is_prompt(runtime);
    return mu_any_happened(events, count);
}
