/* <muster/interrupt.h>: waits in slices, with the thread's own check between them. */
#include <muster/interrupt.h>

#include "rpc/runtime/threads.h"

#define SLICE (200 * MU_MILLISECOND)

static _Thread_local struct {
    muster_interrupt_check check;
    void *context;
} interrupt;

void muster_interrupt_when(muster_interrupt_check check, void *context) {
    interrupt.check = check;
    interrupt.context = context;
}

bool mu_interrupted(void) {
    return interrupt.check && interrupt.check(interrupt.context);
}

static mu_time slice_end(const mu_runtime *runtime, mu_time deadline) {
    return interrupt.check ? mu_time_min(deadline, runtime->loop.agenda.now + SLICE) : deadline;
}

/* The check may take long, so meanwhile the thread is not expected back at the loop. */
static bool check(mu_runtime *runtime) {
    if (!interrupt.check)
        return false;
    runtime->guest_expected = false;
    mu_runtime_exit(runtime);
    bool interrupted = mu_interrupted();
    mu_runtime_enter(runtime);
    return interrupted;
}

static inline mu_wait_end block(mu_runtime *runtime, mu_event *const *events, size_t count,
                                mu_time deadline, bool for_calls) {
    for (;;) {
        mu_time until = slice_end(runtime, deadline);
        if (for_calls ? mu_runtime_await(runtime, events, count, until)
                      : mu_runtime_wait(runtime, events[0], until))
            return MU_WAIT_HAPPENED;
        bool interrupted = check(runtime);
        if (mu_any_happened(events, count))
            return MU_WAIT_HAPPENED;
        if (interrupted)
            return MU_WAIT_INTERRUPTED;
        if (until == deadline)
            return MU_WAIT_EXPIRED;
    }
}

mu_wait_end mu_runtime_block(mu_runtime *runtime, mu_event *event, mu_time deadline) {
    return block(runtime, &event, 1, deadline, false);
}

mu_wait_end mu_runtime_block_on_calls(mu_runtime *runtime, mu_event *const *events, size_t count,
                                      mu_time deadline) {
    return block(runtime, events, count, deadline, true);
}
