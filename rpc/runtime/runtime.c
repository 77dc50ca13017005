/* A runtime's life, and the way in and out of it. */
#include <stdlib.h>

#include "rpc/runtime/threads.h"

/* A job of thousands makes few waits each, and none of them pays to poll for. */
enum {
    FIRST_POLL = 64
};

/* Goes up in a child, which has the parent's runtimes but none of their threads. */
static unsigned forks;
static pthread_once_t forks_once = PTHREAD_ONCE_INIT;

static void count_fork(void) {
    forks++;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, count_fork);
}

mu_runtime *mu_runtime_new(const mu_settings *settings, mu_error *error) {
    pthread_once(&forks_once, watch_forks);
    mu_runtime *runtime = calloc(1, sizeof *runtime);
    if (!runtime) {
        mu_error_no_memory(error);
        return NULL;
    }
    if (mu_loop_init(&runtime->loop, error) != MUSTER_OK) {
        free(runtime);
        return NULL;
    }
    pthread_mutex_init(&runtime->mutex, NULL);
    runtime->settings = settings;
    runtime->forks = forks;
    runtime->polls_to_skip = FIRST_POLL;
    runtime->loop.agenda.wake = mu_guest_wake;
    mu_scheduler_init(&runtime->scheduler, settings->handler_threads, settings->max_threads);
    mu_list_init(&runtime->guests);
    mu_list_init(&runtime->understudies);
    mu_list_init(&runtime->crew);
    mu_list_init(&runtime->idle);

    mu_runtime_lock(runtime);
    muster_status status = mu_crew_start(runtime, error);
    mu_runtime_unlock(runtime);
    if (status == MUSTER_OK)
        return runtime;
    mu_loop_destroy(&runtime->loop);
    mu_runtime_free(runtime);
    return NULL;
}

void mu_runtime_stop(mu_runtime *runtime) {
    mu_runtime_lock(runtime);
    mu_crew_stop(runtime);
    mu_loop_destroy(&runtime->loop);
    mu_runtime_unlock(runtime);
}

void mu_runtime_free(mu_runtime *runtime) {
    pthread_mutex_destroy(&runtime->mutex);
    free(runtime);
}

mu_loop *mu_runtime_loop(mu_runtime *runtime) {
    return &runtime->loop;
}

mu_scheduler *mu_runtime_scheduler(mu_runtime *runtime) {
    return &runtime->scheduler;
}

int mu_runtime_thread_count(const mu_runtime *runtime) {
    return runtime->crew_size;
}

bool mu_runtime_inherited(const mu_runtime *runtime) {
    return runtime->forks != forks;
}

muster_status mu_runtime_check(const mu_runtime *runtime, const char *what, bool blocks,
                               mu_error *error) {
    if (mu_runtime_inherited(runtime))
        return mu_error_set(error, MUSTER_INVALID,
                            "%s cannot use what was inherited through fork(); the child must make "
                            "an agent of its own",
                            what);
    const mu_task *task = blocks ? mu_runtime_any_task() : NULL;
    if (task && mu_task_is_inline(task))
        return mu_error_set(error, MUSTER_INVALID,
                            "%s blocks, which an inline handler or callback must not; make that an "
                            "ordinary one",
                            what);
    return MUSTER_OK;
}

void mu_runtime_enter(mu_runtime *runtime) {
    mu_runtime_lock(runtime);
    runtime->loop.agenda.now = mu_clock();
}

mu_time mu_runtime_enter_roughly(mu_runtime *runtime) {
    mu_agenda *agenda = &runtime->loop.agenda;
    mu_runtime_lock(runtime);
    /* The coarse clock is enough to show that the last turn was recent. */
    if (runtime->guest_expected && mu_coarse_clock() <= agenda->now)
        return MU_COARSE_TICK;
    agenda->now = mu_clock();
    return 0;
}

static void leave(mu_runtime *runtime) {
    if (runtime->state != MU_RUNTIME_STOPPED)
        mu_crew_delegate(runtime);
    mu_runtime_unlock(runtime);
}

void mu_runtime_exit(mu_runtime *runtime) {
    mu_agenda *agenda = &runtime->loop.agenda;
    if (!mu_list_empty(&agenda->actions)) {
        /* A socket write can take longer than a quick handler may, and is not the handler's doing.
         */
        mu_thread *handler = mu_task_thread(runtime);
        bool timed = handler && !mu_task_is_inline(handler->task);
        mu_time started = timed ? mu_clock() : 0;
        mu_runtime_run_actions(runtime);
        if (timed)
            handler->flushing += mu_clock() - started;
    }
    leave(runtime);
}

void mu_runtime_exit_lazily(mu_runtime *runtime) {
    const mu_scheduler *scheduler = &runtime->scheduler;
    bool amid_tasks =
        runtime->runner && runtime->runner == mu_task_thread(runtime) &&
        (mu_scheduler_ready(scheduler) || !mu_list_empty(&scheduler->lanes[MU_LANE_INLINE]));
    if (!runtime->driver && (amid_tasks || runtime->guest_expected))
        leave(runtime);
    else
        mu_runtime_exit(runtime);
}
