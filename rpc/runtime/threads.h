/* What the files of the runtime share. Unless it says otherwise, all here needs the lock.
 *
 * The driver is the one thread that waits for I/O. It is a thread of the crew, or a guest: someone
 * else's thread that is waiting for a call. A thread that steps away from the loop for what should
 * be a moment, to run a quick handler or to return to a caller that is making one call after
 * another, wakes nobody. The standby, which may be a waiting guest, then looks in every
 * millisecond, and takes over if it has not come back. */
#ifndef MU_RUNTIME_THREADS_H
#define MU_RUNTIME_THREADS_H

#include <pthread.h>
#include <stdatomic.h>

#include "rpc/runtime/runtime.h"

/* A kind of task counts as slow after this many slow runs in a row. One is not enough: the thread
 * that it brought in would slow the next, if they share a lock such as Python's, and so on. */
enum {
    MU_SLOW_RUNS = 3
};

typedef enum mu_thread_state {
    MU_THREAD_AWAKE,
    MU_THREAD_PARKED, /* on its futex */
    MU_THREAD_WOKEN,  /* and about to be told so */
    MU_THREAD_ASLEEP, /* on the loop's descriptors */
    MU_THREAD_RUNG,   /* and the alarm is ringing for it */
} mu_thread_state;

typedef struct mu_thread {
    mu_thread_state state;
    atomic_uint futex;
    struct mu_thread *next_to_wake;
    mu_list node; /* among the idle crew, or the guests that would drive */
    mu_task *task;
    mu_time flushing; /* how much of that task went on our own writes */

    /* A guest's. */
    mu_list guest_node;
    mu_event *const *events;
    size_t event_count;
    mu_time deadline;

    /* The crew's. */
    mu_runtime *crew_of; /* NULL for a guest */
    mu_list crew_node;
    pthread_t id;
    bool summoned;
} mu_thread;

struct mu_runtime {
    pthread_mutex_t mutex;
    atomic_uint contenders, handovers;
    mu_thread *to_wake; /* once the lock is released */
    unsigned to_ring;   /* likewise */

    const mu_settings *settings;
    unsigned forks;
    mu_loop loop;
    mu_scheduler scheduler;
    enum {
        MU_RUNTIME_RUNNING,
        MU_RUNTIME_STOPPING,
        MU_RUNTIME_STOPPED,
    } state;

    mu_thread *driver;
    mu_time driver_wakes, last_turn;
    unsigned poll_misses, poll_doublings, polls_to_skip;

    mu_thread *runner;   /* is running a task that should be quick */
    bool guest_expected; /* one has left the loop and should be right back */
    mu_time last_call;
    unsigned prompt_calls;

    mu_list guests, understudies;
    mu_list crew, idle;
    int crew_size, summoned;
    bool short_handed; /* the last thread could not be started, and that has been logged */
    bool warned_of_crowding;
    mu_thread *standby, *retired;
    atomic_uint beat; /* moves while nothing is neglected; the standby reads it without the lock */
};

/* lock.c. Unlocking delivers the wake-ups. Giving way lets in any thread that waits for the lock.
 */
void mu_runtime_unlock(mu_runtime *runtime);
void mu_runtime_give_way(mu_runtime *runtime);
void mu_thread_wake(mu_runtime *runtime, mu_thread *thread);

/* Sleeps until woken, which gives true, or the deadline. With `pulse`, also until the beat has
 * stood still for that long. Brings the agenda's time up to date. */
bool mu_thread_park(mu_runtime *runtime, mu_thread *self, mu_time deadline, mu_time pulse);

/* driver.c. Drives until this thread has something else to do, or another has taken its place. */
void mu_drive(mu_runtime *runtime, mu_thread *self);
bool mu_drive_once(mu_runtime *runtime);

/* crew.c. */
muster_status mu_crew_start(mu_runtime *runtime, mu_error *error);
void mu_crew_stop(mu_runtime *runtime);
void mu_crew_depose(mu_runtime *runtime);

/* For the thread that has been made standby. Returns when it is that no longer. */
void mu_crew_stand_by(mu_runtime *runtime, mu_thread *self, mu_time deadline);

/* Comes before every unlock: sees that the loop and the ready tasks will be attended to. */
void mu_crew_delegate(mu_runtime *runtime);

/* task.c. Runs one task, unlocked meanwhile. */
void mu_task_run(mu_runtime *runtime, mu_thread *self, mu_task *task);
mu_thread *mu_task_thread(const mu_runtime *runtime);

/* guest.c. */
bool mu_guest_done(const mu_runtime *runtime, const mu_thread *guest);
void mu_guest_wake(mu_agenda *agenda, mu_event *event);

static inline bool mu_any_happened(mu_event *const *events, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (events[i] && events[i]->happened)
            return true;
    return false;
}

/* One action often posts the next, as a call does its pipe's write. Seeing a short chain through
 * here saves waking the driver for the rest. */
static inline void mu_runtime_run_actions(mu_runtime *runtime) {
    for (int i = 0; i < 4 && mu_agenda_run_actions(&runtime->loop.agenda); i++) {
    }
}

static inline void mu_runtime_beat(mu_runtime *runtime) {
    unsigned beat = atomic_load_explicit(&runtime->beat, memory_order_relaxed);
    atomic_store_explicit(&runtime->beat, beat + 1, memory_order_relaxed);
}

static inline bool mu_runtime_has_tasks(const mu_runtime *runtime) {
    return mu_scheduler_ready(&runtime->scheduler) ||
           mu_scheduler_ready_inline(&runtime->scheduler);
}

static inline void mu_cpu_relax(void) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#endif
