#include "tests/sim/thread.h"

#include <stdlib.h>

sim_thread *sim_task_thread;

/* The runtime flushes as a thread leaves the library, unless it expects more to come. */
static void resume(mu_timer *timer) {
    sim_thread *thread = mu_container(timer, sim_thread, timer);
    sim_worker *worker = thread->worker;
    if (thread->awaited && thread->task)
        mu_scheduler_unblock(&worker->scheduler, thread->task);
    thread->awaited = NULL;
    thread->next(thread);
    if (sim_chance(50))
        mu_agenda_run_actions(&worker->host.agenda);
}

static void wake(sim_waiter *waiter) {
    sim_thread *thread = mu_container(waiter, sim_thread, waiter);
    sim_thread_sleep(thread, sim_about(sim_plan.lag), thread->next);
}

sim_thread *sim_thread_new(sim_worker *worker) {
    sim_thread *thread = sim_allocate(sizeof *thread);
    *thread = (sim_thread){.worker = worker, .waiter = {wake}};
    mu_timer_init(&thread->timer, resume);
    mu_list_init(&thread->futures);
    mu_list_append(&worker->threads, &thread->node);
    return thread;
}

void sim_thread_sleep(sim_thread *thread, mu_time delay, sim_step next) {
    thread->next = next;
    sim_host_alarm(&thread->worker->host, &thread->timer, sim_now() + delay);
}

void sim_thread_block(sim_thread *thread, const char *what, sim_step next) {
    sim_worker *worker = thread->worker;
    thread->next = next;
    thread->awaited = what;
    if (!thread->task)
        return;
    mu_scheduler_block(&worker->scheduler, thread->task);
    worker->jammed |= worker->scheduler.blocked == sim_plan.max_threads;
}

void sim_thread_await(sim_thread *thread, mu_event *event, const char *what, sim_step next) {
    if (event->happened) {
        next(thread);
        return;
    }
    sim_event_watch(event, &thread->waiter);
    sim_thread_block(thread, what, next);
}

void sim_thread_end(sim_thread *thread) {
    if (thread->exclusion)
        *thread->exclusion = false;
    if (thread->task)
        mu_scheduler_finish(&thread->worker->scheduler, thread->task);
    mu_list_remove(&thread->node);
    free(thread);
}

/* Inline tasks go first, and last too: a task that is dropped as it is taken may leave one. */
static mu_task *take(mu_scheduler *scheduler) {
    mu_task *task = mu_scheduler_take_inline(scheduler);
    if (!task)
        task = mu_scheduler_take(scheduler);
    return task ? task : mu_scheduler_take_inline(scheduler);
}

void sim_thread_run_tasks(sim_worker *worker) {
    for (mu_task *task; (task = take(&worker->scheduler));) {
        sim_require(worker->scheduler.running <= sim_plan.max_threads,
                    "promise 8 (bounded threads)", "%s runs %d tasks", worker->host.name,
                    worker->scheduler.running);
        sim_thread *thread = sim_task_thread = sim_thread_new(worker);
        thread->task = task;
        thread->next = sim_thread_end;
        task->ops->run(task);
        if (sim_chance(50))
            thread->next(thread);
        else
            sim_thread_sleep(thread, sim_about(sim_plan.lag), thread->next);
    }
}
