#include "rpc/reference/missive.h"

/* Pauses double up to some minutes, so that those of a lasting partition leave room for shutdown.
 */
#define FIRST_PAUSE (8 * MU_MILLISECOND)
enum {
    MOST_DOUBLINGS = 15
};

static bool may_pass(muster_status status) {
    return status == MUSTER_DISCONNECTED || status == MUSTER_UNREACHABLE ||
           status == MUSTER_EXHAUSTED || status == MUSTER_NO_MEMORY;
}

/* Nested, so that it never waits for credit that the user's calls have spent. */
static muster_status start_call(mu_missive *missive, mu_error *error) {
    static const muster_call_options options;
    mu_call_plan plan = {.worker = missive->worker,
                         .function = missive->function,
                         .worker_size = strlen(missive->worker),
                         .function_size = strlen(missive->function),
                         .options = &options,
                         .flags = MU_FLAG_NESTED,
                         .timeout = MU_NEVER};
    muster_message message = {.body = missive->body, .body_size = missive->body_size};
    mu_call *call = mu_call_new(missive->core, &plan, &message, error);
    if (!call)
        return error->status;
    if (call->outgoing->copy.bytes)
        mu_outgoing_copy(call->outgoing);
    call->completion = &missive->step;
    if (mu_call_start(call, error) != MUSTER_OK) {
        mu_call_unref(call);
        return error->status;
    }
    missive->call = call;
    return MUSTER_OK;
}

static void end_attempt(mu_missive *missive, const muster_error *outcome) {
    mu_core *core = missive->core;
    if (may_pass(outcome->status)) {
        missive->state = MU_MISSIVE_PAUSED;
        mu_timer_start(core->host.agenda, &missive->pause, FIRST_PAUSE << missive->failures);
        missive->failures += missive->failures < MOST_DOUBLINGS;
    } else {
        missive->state = MU_MISSIVE_IDLE;
        missive->failures = 0;
    }
    missive->callback(missive, outcome);
    mu_core_end_work(core);
}

static void step(mu_action *action) {
    mu_missive *missive = mu_container(action, mu_missive, step);
    mu_call *call = missive->call;
    mu_error error;
    if (call) {
        missive->call = NULL;
        end_attempt(missive, &call->outcome);
        mu_call_unref(call);
    } else if (start_call(missive, &error) != MUSTER_OK) {
        end_attempt(missive, &(muster_error){.status = error.status, .detail = error.text});
    }
}

static void begin_attempt(mu_missive *missive) {
    missive->state = MU_MISSIVE_TRYING;
    mu_core_begin_own_work(missive->core);
}

void mu_missive_post(mu_missive *missive) {
    begin_attempt(missive);
    mu_action_post(missive->core->host.agenda, &missive->step);
}

void mu_missive_send(mu_missive *missive) {
    mu_error error;
    begin_attempt(missive);
    if (start_call(missive, &error) != MUSTER_OK)
        mu_action_post(missive->core->host.agenda, &missive->step);
}

static void resume(mu_timer *timer) {
    mu_missive_send(mu_container(timer, mu_missive, pause));
}

void mu_missive_init(mu_missive *missive, mu_core *core, const char *worker) {
    *missive = (mu_missive){.core = core, .worker = worker};
    mu_action_init(&missive->step, step);
    mu_timer_init(&missive->pause, resume);
}

void mu_missive_stop(mu_missive *missive) {
    mu_action_cancel(&missive->step);
    mu_timer_stop(missive->core->host.agenda, &missive->pause);
    if (missive->call)
        mu_call_unref(missive->call);
    if (missive->state == MU_MISSIVE_TRYING)
        mu_core_end_work(missive->core);
    missive->call = NULL;
    missive->state = MU_MISSIVE_IDLE;
}
