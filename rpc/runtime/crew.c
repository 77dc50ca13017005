/* The runtime's own threads. Each runs tasks while there are any, drives the loop if nobody else
 * will, and otherwise rests. They start when needed, and all but two end after a long rest. */
#include <signal.h>
#include <stdlib.h>

#include "rpc/runtime/threads.h"

#define STANDBY_PULSE MU_MILLISECOND
#define IDLE_LIFE (10 * MU_SECOND)
#define TURN_INTERVAL (200 * MU_MICROSECOND) /* between turns, in a long run of tasks */

enum {
    KEPT_THREADS = 2
};

static void *crew_main(void *argument);

/* Signals are for the program's own threads, all but those that a fault raises. */
static int create_thread(mu_thread *thread) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    for (size_t i = 0; i < mu_countof(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    int result = pthread_create(&thread->id, NULL, crew_main, thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return result;
}

static mu_thread *spawn(mu_runtime *runtime, mu_error *error) {
    mu_thread *thread = calloc(1, sizeof *thread);
    if (!thread) {
        mu_error_no_memory(error);
        return NULL;
    }
    thread->crew_of = runtime;
    mu_list_init(&thread->node);
    int result = create_thread(thread);
    if (result != 0) {
        free(thread);
        mu_error_set(error, MUSTER_EXHAUSTED, "cannot start a thread: %s", mu_strerror(result));
        return NULL;
    }
    mu_list_append(&runtime->crew, &thread->crew_node);
    runtime->crew_size++;
    return thread;
}

/* The thread that rested last, so that the others can age out. */
static mu_thread *recruit(mu_runtime *runtime) {
    mu_list *node = mu_list_pop(&runtime->idle);
    if (node) {
        mu_thread_wake(runtime, mu_container(node, mu_thread, node));
        return mu_container(node, mu_thread, node);
    }
    mu_error error;
    mu_thread *thread = spawn(runtime, &error);
    if (!thread && !runtime->short_handed)
        mu_log(&runtime->settings->logger, MUSTER_LOG_WARNING, "making do with %d threads: %s",
               runtime->crew_size, error.text);
    runtime->short_handed = !thread;
    return thread;
}

static void expect(mu_runtime *runtime, mu_thread *thread) {
    thread->summoned = true;
    runtime->summoned++;
}

static void summon(mu_runtime *runtime) {
    mu_thread *thread = runtime->standby;
    if (thread && thread->crew_of && mu_list_empty(&runtime->idle)) {
        runtime->standby = NULL;
        mu_thread_wake(runtime, thread);
    } else {
        thread = recruit(runtime);
    }
    if (thread)
        expect(runtime, thread);
}

void mu_crew_depose(mu_runtime *runtime) {
    mu_thread_wake(runtime, runtime->driver);
    expect(runtime, runtime->driver);
    runtime->driver = NULL;
}

/* Whether the loop, which has no driver, will soon get one without the crew's help. */
static bool cover_loop(mu_runtime *runtime) {
    if (runtime->runner || mu_list_empty(&runtime->understudies))
        return false;
    mu_thread_wake(runtime, mu_container(runtime->understudies.next, mu_thread, node));
    return true;
}

/* A thread that is only waiting, as a server's main thread is, saves starting another. */
static mu_thread *choose_standby(mu_runtime *runtime) {
    if (mu_list_empty(&runtime->idle) && !mu_list_empty(&runtime->guests)) {
        mu_thread *guest = mu_container(runtime->guests.next, mu_thread, guest_node);
        if (guest->state == MU_THREAD_PARKED) {
            mu_thread_wake(runtime, guest);
            return guest;
        }
    }
    return recruit(runtime);
}

static bool expected_back(const mu_runtime *runtime) {
    return runtime->runner || runtime->guest_expected;
}

void mu_crew_delegate(mu_runtime *runtime) {
    mu_thread *driver = runtime->driver;
    bool tasks = mu_scheduler_ready(&runtime->scheduler);
    if (driver && driver->state == MU_THREAD_ASLEEP &&
        ((tasks && driver->crew_of) || mu_scheduler_ready_inline(&runtime->scheduler) ||
         mu_loop_needs_turn(&runtime->loop, runtime->driver_wakes)))
        mu_thread_wake(runtime, driver);
    if (driver && driver->crew_of)
        return;
    bool vacant = !driver && runtime->state == MU_RUNTIME_RUNNING && !cover_loop(runtime);
    if ((!tasks && !vacant) || runtime->summoned)
        return;
    bool soon = tasks ? runtime->runner && runtime->runner->crew_of : expected_back(runtime);
    bool surely = runtime->runner && runtime->runner->task->brief;
    if (!soon || runtime->state != MU_RUNTIME_RUNNING)
        summon(runtime);
    else if (!runtime->standby && !surely)
        runtime->standby = choose_standby(runtime);
}

/* Whoever was expected back has not come. */
static void take_over(mu_runtime *runtime) {
    mu_task *task = runtime->runner ? runtime->runner->task : NULL;
    if (task && task->slow_runs)
        *task->slow_runs = MU_SLOW_RUNS;
    runtime->runner = NULL;
    runtime->guest_expected = false;
    runtime->prompt_calls = 0;
}

void mu_crew_stand_by(mu_runtime *runtime, mu_thread *self, mu_time deadline) {
    bool woken = mu_thread_park(runtime, self, deadline, STANDBY_PULSE);
    if (runtime->standby != self)
        return;
    runtime->standby = NULL;
    if (!woken && (!runtime->driver || mu_runtime_has_tasks(runtime)))
        take_over(runtime);
}

/* False once the thread has been idle for long enough to end. */
static bool rest(mu_runtime *runtime, mu_thread *self) {
    mu_list_prepend(&runtime->idle, &self->node);
    mu_crew_delegate(runtime); /* which may well pick this thread, for standby */
    if (!mu_list_linked(&self->node))
        return true;
    bool spare = runtime->crew_size > KEPT_THREADS;
    bool woken = mu_thread_park(runtime, self, spare ? mu_clock() + IDLE_LIFE : MU_NEVER, 0);
    mu_list_remove(&self->node);
    return woken || runtime->crew_size <= KEPT_THREADS;
}

/* One of each kind, so that neither can starve the other. */
static bool run_next_tasks(mu_runtime *runtime, mu_thread *self) {
    mu_task *first = mu_scheduler_take_inline(&runtime->scheduler);
    if (first)
        mu_task_run(runtime, self, first);
    mu_task *second = mu_scheduler_take(&runtime->scheduler);
    if (second)
        mu_task_run(runtime, self, second);
    if (!first && !second)
        return false;
    if (!runtime->driver && runtime->loop.agenda.now - runtime->last_turn > TURN_INTERVAL) {
        mu_drive_once(runtime);
        mu_runtime_beat(runtime);
    }
    return true;
}

/* False if the thread should end. */
static bool step(mu_runtime *runtime, mu_thread *self) {
    runtime->summoned -= self->summoned;
    self->summoned = false;
    if (runtime->standby == self) {
        mu_crew_stand_by(runtime, self, MU_NEVER);
        return true;
    }
    if (run_next_tasks(runtime, self))
        return true;
    /* A task that was dropped as it was taken may have left another, such as its release. */
    if (runtime->state != MU_RUNTIME_RUNNING)
        return mu_runtime_has_tasks(runtime);
    if (!runtime->driver && !expected_back(runtime)) {
        mu_drive(runtime, self);
        return true;
    }
    mu_runtime_run_actions(runtime);
    return mu_runtime_has_tasks(runtime) || rest(runtime, self);
}

static void reap(mu_thread *thread) {
    if (thread)
        pthread_join(thread->id, NULL);
    free(thread);
}

static void *crew_main(void *argument) {
    mu_thread *self = argument;
    mu_runtime *runtime = self->crew_of;
    pthread_setname_np(pthread_self(), "muster");
    mu_runtime_enter(runtime);
    while (step(runtime, self)) {
    }
    runtime->crew_size--;
    mu_thread *previous = NULL;
    if (runtime->state == MU_RUNTIME_RUNNING) {
        /* Nobody is waiting to join this thread, so each that ends joins the one before. */
        mu_list_remove(&self->crew_node);
        previous = runtime->retired;
        runtime->retired = self;
    }
    mu_runtime_unlock(runtime);
    reap(previous);
    return NULL;
}

muster_status mu_crew_start(mu_runtime *runtime, mu_error *error) {
    mu_thread *thread = spawn(runtime, error);
    if (!thread)
        return error->status;
    expect(runtime, thread);
    return MUSTER_OK;
}

void mu_crew_stop(mu_runtime *runtime) {
    runtime->state = MU_RUNTIME_STOPPING;
    runtime->standby = NULL;
    for (mu_list *node; (node = mu_list_pop(&runtime->crew));) {
        mu_thread *thread = mu_container(node, mu_thread, crew_node);
        mu_list_remove(&thread->node);
        mu_thread_wake(runtime, thread);
        mu_runtime_unlock(runtime);
        reap(thread);
        mu_runtime_lock(runtime);
    }
    reap(runtime->retired);
    runtime->state = MU_RUNTIME_STOPPED;
}
