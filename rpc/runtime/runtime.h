/* The threads of an agent, and the one lock over everything that they share: the loop, the
 * scheduler, and whatever is built on those. docs/architecture.md has the thread model. */
#ifndef MU_RUNTIME_RUNTIME_H
#define MU_RUNTIME_RUNTIME_H

#include "rpc/base/settings.h"
#include "rpc/core/scheduler.h"
#include "rpc/transport/loop.h"

typedef struct mu_runtime mu_runtime;

/* Starts the first thread. The settings must outlive the runtime. NULL on failure. */
mu_runtime *mu_runtime_new(const mu_settings *settings, mu_error *error);

/* Unlocked, with everything on the loop closed. Runs the tasks that remain, joins the threads and
 * closes the loop. The lock goes on working until mu_runtime_free(). */
void mu_runtime_stop(mu_runtime *runtime);
void mu_runtime_free(mu_runtime *runtime);

mu_loop *mu_runtime_loop(mu_runtime *runtime);
mu_scheduler *mu_runtime_scheduler(mu_runtime *runtime);
int mu_runtime_thread_count(const mu_runtime *runtime);

/* Whether this process is a fork of the one that made the runtime. Nothing else may be used then.
 */
bool mu_runtime_inherited(const mu_runtime *runtime);

/* The task that this thread is running, for whichever runtime, or NULL. */
mu_task *mu_runtime_any_task(void);

/* The task that this thread is running for this runtime, or NULL. */
mu_task *mu_runtime_task(const mu_runtime *runtime);

/* Refuses an inherited runtime, and with `blocks` an inline task. `what` is for the message. */
muster_status mu_runtime_check(const mu_runtime *runtime, const char *what, bool blocks,
                               mu_error *error);

/* Takes the lock. mu_runtime_enter() also brings the agenda's time up to date. */
void mu_runtime_lock(mu_runtime *runtime);
void mu_runtime_enter(mu_runtime *runtime);

/* For a thread amid a run of calls the time may be left behind, by no more than is returned. */
mu_time mu_runtime_enter_roughly(mu_runtime *runtime);

/* Runs the agenda's actions, sees to it that some thread will do what is left, and unlocks. */
void mu_runtime_exit(mu_runtime *runtime);

/* The same, but leaves the actions for later if this thread is expected back at once, so that many
 * small frames leave in one write. */
void mu_runtime_exit_lazily(mu_runtime *runtime);

/* Locked, and unlocked meanwhile. Sleeps until the event or the deadline; true for the event. */
bool mu_runtime_wait(mu_runtime *runtime, mu_event *event, mu_time deadline);

/* For waits that are expected to be short. mu_runtime_note_call() records that the thread is making
 * calls or collecting them. mu_runtime_await() waits for any of the events, of which NULL ones are
 * skipped, and drives the loop meanwhile where that saves a hand-off. */
void mu_runtime_note_call(mu_runtime *runtime);
bool mu_runtime_await(mu_runtime *runtime, mu_event *const *events, size_t count, mu_time deadline);

/* mu_runtime_wait() and mu_runtime_await() for the user's waits, which muster_interrupt_when() can
 * end. */
typedef enum mu_wait_end {
    MU_WAIT_HAPPENED,
    MU_WAIT_EXPIRED,
    MU_WAIT_INTERRUPTED,
} mu_wait_end;

#define MU_INTERRUPTED "the wait was interrupted"

mu_wait_end mu_runtime_block(mu_runtime *runtime, mu_event *event, mu_time deadline);
mu_wait_end mu_runtime_block_on_calls(mu_runtime *runtime, mu_event *const *events, size_t count,
                                      mu_time deadline);

/* Unlocked. Runs this thread's check, for a wait of another kind. */
bool mu_interrupted(void);

#endif
