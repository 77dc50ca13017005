/* Running the user's code, and knowing which of it this thread is in. */
#include "rpc/runtime/threads.h"

/* Up to this long, a task is cheaper to wait for than to wake another thread for. */
#define QUICK (25 * MU_MICROSECOND)

/* A task of one agent may wait on another, and so come to run that one's inline tasks. */
typedef struct frame {
    const mu_runtime *runtime;
    mu_thread *thread;
    mu_task *task;
    const struct frame *outer;
} frame;

static _Thread_local const frame *innermost;

static const frame *frame_of(const mu_runtime *runtime) {
    const frame *found = innermost;
    while (found && found->runtime != runtime)
        found = found->outer;
    return found;
}

mu_task *mu_runtime_any_task(void) {
    return innermost ? innermost->task : NULL;
}

mu_task *mu_runtime_task(const mu_runtime *runtime) {
    const frame *found = frame_of(runtime);
    return found ? found->task : NULL;
}

mu_thread *mu_task_thread(const mu_runtime *runtime) {
    const frame *found = frame_of(runtime);
    return found ? found->thread : NULL;
}

void mu_task_run(mu_runtime *runtime, mu_thread *self, mu_task *task) {
    mu_agenda *agenda = &runtime->loop.agenda;
    bool timed = task->slow_runs && !mu_task_is_inline(task);
    bool quick = mu_task_is_inline(task) || (timed && *task->slow_runs < MU_SLOW_RUNS);
    mu_time started = agenda->now;
    frame this = {runtime, self, task, innermost};
    self->task = task;
    if (quick)
        runtime->runner = self;
    if (runtime->driver)
        mu_runtime_beat(runtime);
    /* Replies to the tasks before this one can wait for those after it, if they are all quick. */
    if (!quick || runtime->driver)
        mu_agenda_run_actions(agenda);
    mu_crew_delegate(runtime);
    bool woke_another = runtime->to_wake;
    mu_runtime_unlock(runtime);

    if (timed && (woke_another || !quick))
        started = mu_clock(); /* what that took is not the task's */
    innermost = &this;
    task->ops->run(task);
    innermost = this.outer;

    mu_runtime_lock(runtime);
    if (timed) {
        agenda->now = mu_clock();
        if (agenda->now - started - self->flushing <= QUICK)
            *task->slow_runs = 0;
        else if (*task->slow_runs < MU_SLOW_RUNS)
            ++*task->slow_runs;
    }
    if (runtime->runner == self)
        runtime->runner = NULL;
    self->task = NULL;
    self->flushing = 0;
    mu_scheduler_finish(&runtime->scheduler, task);
}
