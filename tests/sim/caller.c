#include "tests/sim/caller.h"

#include "rpc/core/pipe.h"
#include "tests/sim/ledger.h"

enum {
    FLOOD_CALLS = 26,
    FLOOD_TENSOR_SIZE = 200 << 10, /* together, more than the credit */
};

static void proceed(sim_thread *thread);

/* What to call. */

static int choose_slot(const sim_thread *thread) {
    int own = thread->worker->host.slot;
    int size = sim_plan.size;
    if (thread->habit == SIM_FLOOD)
        return own ^ 1;
    if (sim_chance(sim_plan.mistake_percent))
        return size;
    if (sim_chance(6))
        return own;
    if (thread->chain.slots && sim_chance(30))
        return thread->chain.last;
    if (sim_plan.shape == SIM_RING)
        return (own + 1) % size;
    if (sim_plan.shape == SIM_STAR && own)
        return 0;
    if (sim_plan.shape == SIM_PAIRS)
        return (own ^ 1) % size;
    return (own + (int)sim_between(1, size - 1)) % size;
}

static sim_function choose_function(void) {
    if (sim_chance(sim_plan.mistake_percent))
        return SIM_UNREGISTERED;
    if (sim_chance(sim_plan.serial_percent))
        return SIM_SERIAL;
    return (sim_function)sim_pick(SIM_PLAIN, SIM_PLAIN, SIM_PLAIN, SIM_PLACED, SIM_INLINE);
}

static sim_style choose_style(const sim_thread *thread) {
    if (thread->task && mu_task_is_inline(thread->task))
        return (sim_style)sim_between(SIM_CALLBACK, SIM_ONE_WAY);
    if (thread->task && sim_chance(50))
        return SIM_BLOCKING;
    return (sim_style)sim_between(thread->habit == SIM_FLOOD ? SIM_FUTURE : SIM_BLOCKING,
                                  SIM_ONE_WAY);
}

static mu_time short_time(void) {
    return sim_about(sim_pick(sim_plan.latency, 8 * sim_plan.latency, sim_plan.handler_time));
}

/* Two chains that take serial functions in opposite orders wait for each other, as with locks. So
 * only a call that keeps to the order, or re-enters and must be refused, may wait for ever. */
static bool risks_deadlock(const sim_call *call) {
    return call->function == SIM_SERIAL && call->chain.slots >= sim_slot_bit(call->slot) &&
           call->chain.slots && call->slot != call->chain.last;
}

/* Completion. */

static void on_completed(sim_waiter *waiter) {
    sim_call *call = mu_container(waiter, sim_call, on_completed);
    const mu_call *pending = call->pending;
    sim_require(pending, "promise 4 (at most once)", "%s completed twice",
                sim_ledger_describe(call));
    const mu_pipe *pipe = pending->peer->pipe;
    sim_totals[SIM_ABORTED_STREAMS] +=
        pipe && pending->outgoing && pipe->writer.streams[MU_REQUESTS].message == pending->outgoing;
    sim_ledger_completed(call, &pending->outcome, &pending->reply.message);
    call->callback_due = call->style == SIM_CALLBACK && !pending->provisional;
    (pending->provisional ? sim_loan_refused : sim_loan_reclaim)(call->lent);
    sim_loan_reclaim(call->landing);
    call->pending = NULL;
    mu_timer_stop(&call->caller->host.agenda, &call->cancel_timer);
    if (call->waiting)
        call->waiting->waiter.wake(&call->waiting->waiter);
}

static void cancel(mu_timer *timer) {
    sim_call *call = mu_container(timer, sim_call, cancel_timer);
    call->cancelled = true;
    mu_call_abandon(call->pending, MUSTER_CANCELLED, "cancelled by the caller");
}

static void end_callback(sim_thread *thread) {
    thread->subject->in_callback = false;
    sim_thread_end(thread);
}

static void run_callback(sim_thread *thread) {
    sim_caller_nest(thread, end_callback);
}

static void call_back(muster_future *future, void *context) {
    sim_call *call = context;
    sim_require(call->callback_due && future->outcome.status == call->status,
                "promise 4 (at most once)", "%s called back out of turn",
                sim_ledger_describe(call));
    sim_totals[SIM_CALLBACKS]++;
    call->callback_due = false;
    call->in_callback = true;
    sim_task_thread->subject = call;
    sim_task_thread->next = run_callback;
}

/* Submission. */

static void count(const sim_call *call) {
    const mu_core *core = &call->caller->core;
    const mu_credit *credit = &call->pending->peer->credit[MU_WINDOW];
    bool waits = call->pending->stage == MU_CALL_WAITING;
    sim_totals[SIM_CALLS]++;
    sim_totals[SIM_SELF_CALLS] += call->slot == call->caller->host.slot;
    sim_totals[SIM_NESTED_CALLS] += call->parent != NULL;
    sim_totals[SIM_SHUTDOWN_CALLS] += core->state == MU_CORE_SHUTTING_DOWN;
    sim_totals[SIM_HELD_CALLS] += call->held;
    sim_totals[SIM_CREDIT_WAITS] += credit->spent >= mu_credit_limit(MU_WINDOW) && waits;
    sim_totals[SIM_SLOWED_SENDERS] += call->pending->provisional;
}

static muster_call_options choose_options(sim_call *call) {
    muster_call_options options = {0};
    if (call->style == SIM_CALLBACK) {
        options.callback = call_back;
        options.callback_context = call;
        options.callback_inline = sim_chance(30);
    }
    if (call->style != SIM_ONE_WAY && sim_chance(15)) {
        call->into.size = (size_t)sim_pick(200, 40000);
        call->landing = sim_loan_for_tensors(&call->into, 1);
        options.into = &call->into;
        options.into_count = 1;
    }
    return options;
}

/* Gives the caller's reference, or NULL if the call was refused. */
static mu_call *submit(sim_thread *thread, sim_call *call) {
    static const unsigned flags[] = {
        [SIM_BLOCKING] = MU_FLAG_AWAITED, [SIM_ONE_WAY] = MU_FLAG_ONE_WAY};
    muster_call_options options = choose_options(call);
    bool hurried = risks_deadlock(call) || sim_chance(sim_plan.deadline_percent);
    mu_call_plan plan = {.worker = sim_slot_name(call->slot),
                         .function = sim_function_names[call->function],
                         .options = &options,
                         .flags = flags[call->style] | (thread->task ? MU_FLAG_NESTED : 0),
                         .timeout = hurried ? 1 + short_time() : MU_NEVER,
                         .parent = call->style <= SIM_FUTURE ? thread->task : NULL};
    plan.worker_size = strlen(plan.worker);
    plan.function_size = strlen(plan.function);
    call->deadline = mu_time_add(sim_now(), plan.timeout);

    sim_envelope envelope;
    sim_letter_write(&call->letter, &envelope);
    muster_message *message = &envelope.message;
    call->lent = message->release_context = envelope.loan;
    message->lend = call->style == SIM_BLOCKING || sim_chance(25);
    if (call->style != SIM_BLOCKING && sim_chance(40))
        message->release = sim_loan_expect_release(call->lent);

    mu_error error;
    mu_call *made = mu_call_new(&thread->worker->core, &plan, message, &error);
    if (made && made->outgoing->copy.bytes)
        mu_outgoing_copy(made->outgoing);
    if (!message->lend && !message->release)
        sim_loan_reclaim(call->lent);
    if (made && mu_call_start(made, &error) == MUSTER_OK)
        return made;
    if (made)
        mu_call_unref(made);
    sim_loan_refused(call->lent);
    sim_loan_reclaim(call->landing);
    sim_ledger_completed(call, &(muster_error){.status = error.status, .detail = error.text}, NULL);
    return NULL;
}

static void pause_between_calls(sim_thread *thread) {
    mu_time usual = thread->habit == SIM_LATE_CALLS ? sim_plan.latency
                    : thread->task                  ? sim_plan.lag
                                                    : sim_plan.pace;
    if (thread->habit == SIM_FLOOD || sim_chance(40))
        proceed(thread);
    else
        sim_thread_sleep(thread, sim_about(usual), proceed);
}

/* Waits for the oldest future, and frees it. */
static void collect(sim_thread *thread) {
    sim_call *call = mu_container(thread->futures.next, sim_call, future_node);
    if (!call->completed) {
        call->waiting = thread;
        sim_thread_block(thread, "a call", collect);
        return;
    }
    mu_list_remove(&call->future_node);
    mu_call_unref(call->future);
    pause_between_calls(thread);
}

static void after_submit(sim_thread *thread) {
    sim_call *call = thread->latest;
    call->future->admitted.waiter_count = 0;
    if (call->style == SIM_BLOCKING) {
        mu_list_prepend(&thread->futures, &call->future_node);
        collect(thread);
        return;
    }
    if (call->style == SIM_FUTURE)
        mu_list_append(&thread->futures, &call->future_node);
    else
        mu_call_unref(call->future);
    pause_between_calls(thread);
}

static void make_call(sim_thread *thread) {
    int slot = choose_slot(thread);
    sim_function function = choose_function();
    sim_call *call = sim_ledger_open(thread, slot, function, choose_style(thread));
    call->letter = sim_letter_draw(call->id);
    if (thread->habit == SIM_FLOOD && sim_chance(90)) {
        call->letter.tensor_count = 1;
        call->letter.tensor_size = FLOOD_TENSOR_SIZE;
    }
    call->pending = call->future = submit(thread, call);
    if (!call->pending) {
        pause_between_calls(thread);
        return;
    }
    sim_trace(thread->worker->host.name, "makes %s, of %zu bytes", sim_ledger_describe(call),
              sim_letter_size(&call->letter));
    count(call);
    call->on_completed.wake = on_completed;
    sim_event_watch(&call->pending->completed, &call->on_completed);
    mu_timer_init(&call->cancel_timer, cancel);
    bool has_future = call->style == SIM_FUTURE || call->style == SIM_CALLBACK;
    if (call->pending->provisional) {
        sim_thread_await(thread, &call->pending->admitted, "credit", after_submit);
        return;
    }
    if (has_future && sim_chance(sim_plan.cancel_percent))
        sim_host_alarm(&thread->worker->host, &call->cancel_timer, sim_now() + short_time());
    after_submit(thread);
}

static void proceed(sim_thread *thread) {
    if (thread->calls_left-- > 0)
        make_call(thread);
    else if (!mu_list_empty(&thread->futures))
        collect(thread);
    else
        thread->after_calls(thread);
}

void sim_caller_run(sim_thread *thread, int count, sim_step then) {
    thread->calls_left = sim_plan.quiet ? 0 : count;
    thread->after_calls = then;
    pause_between_calls(thread);
}

void sim_caller_nest(sim_thread *thread, sim_step then) {
    thread->depth = thread->subject->depth + 1;
    int percent = thread->subject->in_callback ? sim_plan.nest_percent / 3 : sim_plan.nest_percent;
    if (thread->depth <= sim_plan.depth && sim_chance(percent))
        sim_caller_run(thread, (int)sim_pick(1, 1, 1, 2), then);
    else
        then(thread);
}

static void start_habit(sim_thread *thread) {
    int counts[] = {[SIM_ORDINARY_CALLS] = sim_plan.calls,
                    [SIM_LATE_CALLS] = (int)sim_between(1, 3),
                    [SIM_FLOOD] = FLOOD_CALLS};
    sim_caller_run(thread, counts[thread->habit], sim_thread_end);
}

static void spawn(sim_worker *worker, sim_habit habit, mu_time delay) {
    sim_thread *thread = sim_thread_new(worker);
    thread->habit = habit;
    sim_thread_sleep(thread, delay, start_habit);
}

void sim_caller_spawn(sim_worker *worker) {
    spawn(worker, SIM_ORDINARY_CALLS, sim_about(sim_plan.pace));
}

void sim_caller_spawn_late(sim_worker *worker) {
    spawn(worker, SIM_LATE_CALLS,
          sim_about(sim_pick(4 * (sim_plan.latency + sim_plan.lag), 4 * sim_plan.pace)));
}

void sim_caller_spawn_flood(sim_worker *worker) {
    spawn(worker, SIM_FLOOD, sim_about(sim_plan.pace));
}
