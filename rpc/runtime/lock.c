/* The lock, and putting threads to sleep under it. A thread is woken only after the lock has been
 * released, so that it does not wake just to wait. The driver polls with the lock held, so those
 * who want it say so. */
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "rpc/runtime/threads.h"

enum {
    SPINS = 128, /* about as long as a turn of the loop */
    YIELDS = 64,
};

static void contend(mu_runtime *runtime) {
    atomic_fetch_add(&runtime->contenders, 1);
    int spins = 0;
    while (pthread_mutex_trylock(&runtime->mutex) != 0) {
        if (++spins == SPINS) {
            pthread_mutex_lock(&runtime->mutex);
            break;
        }
        mu_cpu_relax();
    }
    atomic_fetch_sub(&runtime->contenders, 1);
    atomic_fetch_add(&runtime->handovers, 1);
}

void mu_runtime_lock(mu_runtime *runtime) {
    if (pthread_mutex_trylock(&runtime->mutex) != 0)
        contend(runtime);
}

/* Once its wake-ups have been delivered, the runtime and the threads may be gone. */
void mu_runtime_unlock(mu_runtime *runtime) {
    mu_thread *thread = runtime->to_wake;
    unsigned rings = runtime->to_ring;
    runtime->to_wake = NULL;
    runtime->to_ring = 0;
    pthread_mutex_unlock(&runtime->mutex);
    if (rings)
        mu_loop_ring(&runtime->loop, rings); /* still there: the sleeper waits for this */
    while (thread) {
        atomic_uint *futex = &thread->futex;
        thread = thread->next_to_wake;
        atomic_store(futex, 1);
        syscall(SYS_futex, futex, FUTEX_WAKE_PRIVATE, 1);
    }
}

void mu_runtime_give_way(mu_runtime *runtime) {
    bool contended = atomic_load_explicit(&runtime->contenders, memory_order_relaxed);
    if (!contended && !runtime->to_wake && !runtime->to_ring)
        return;
    unsigned handovers = atomic_load(&runtime->handovers);
    mu_runtime_unlock(runtime);
    for (int i = 0; contended && i < SPINS + YIELDS; i++) {
        if (atomic_load(&runtime->handovers) != handovers)
            break;
        if (i < SPINS)
            mu_cpu_relax();
        else
            sched_yield();
    }
    mu_runtime_lock(runtime);
}

void mu_thread_wake(mu_runtime *runtime, mu_thread *thread) {
    if (thread->state == MU_THREAD_ASLEEP) {
        thread->state = MU_THREAD_RUNG;
        runtime->to_ring++;
    } else if (thread->state == MU_THREAD_PARKED) {
        thread->state = MU_THREAD_WOKEN;
        thread->next_to_wake = runtime->to_wake;
        runtime->to_wake = thread;
    }
}

static bool wait_until(atomic_uint *futex, mu_time deadline) {
    struct timespec until = {deadline / MU_SECOND, deadline % MU_SECOND};
    while (!atomic_load(futex) && mu_clock() < deadline)
        syscall(SYS_futex, futex, FUTEX_WAIT_BITSET_PRIVATE, 0,
                deadline == MU_NEVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
    return atomic_load(futex);
}

bool mu_thread_park(mu_runtime *runtime, mu_thread *self, mu_time deadline, mu_time pulse) {
    self->state = MU_THREAD_PARKED;
    atomic_store(&self->futex, 0);
    unsigned beat = atomic_load(&runtime->beat);
    mu_runtime_unlock(runtime);
    for (;;) {
        mu_time until = pulse ? mu_time_min(mu_clock() + pulse, deadline) : deadline;
        if (wait_until(&self->futex, until) || until == deadline ||
            atomic_load(&runtime->beat) == beat)
            break;
        beat = atomic_load(&runtime->beat);
    }
    mu_runtime_enter(runtime);
    bool woken = self->state == MU_THREAD_WOKEN;
    if (woken)
        wait_until(&self->futex, MU_NEVER); /* until the waker has let go of us */
    self->state = MU_THREAD_AWAKE;
    return woken;
}
