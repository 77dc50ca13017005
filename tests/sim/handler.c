#include "tests/sim/handler.h"

#include <inttypes.h>
#include <stdio.h>

#include "rpc/core/request.h"
#include "tests/sim/caller.h"
#include "tests/sim/ledger.h"

#define REPLY_KEYS ((uint64_t)1 << 32)

void sim_handler_reply(mu_request *request, const muster_message *message, sim_loan *loan) {
    mu_error error;
    mu_outgoing *outgoing = mu_request_prepare(request, message, &error);
    if (outgoing && outgoing->copy.bytes)
        mu_outgoing_copy(outgoing);
    if (loan && !(outgoing && message->release))
        sim_loan_refused(loan);
    if (outgoing)
        mu_request_answer(request, outgoing);
    else
        mu_request_fail(request, error.status, 0, error.text);
}

/* Does nothing the second time, since a cancel notice and a deferred answer race. */
static void answer(sim_call *call) {
    mu_request *request = call->request;
    if (!request)
        return;
    sim_trace(call->ran_at->host.name, "answers %s", sim_ledger_describe(call));
    call->request = NULL;
    call->answer = sim_chance(8) ? SIM_FAILED : SIM_REPLIED;
    if (call->answer == SIM_FAILED) {
        char text[32];
        snprintf(text, sizeof text, "%" PRIu64, call->id);
        mu_request_fail(request, MUSTER_HANDLER_FAILED, (int)call->id, text);
    } else if (sim_chance(30)) {
        call->reply = call->letter;
        sim_handler_reply(request, &request->parcel.message, NULL);
    } else {
        sim_envelope envelope;
        call->reply = sim_letter_draw(REPLY_KEYS + call->id);
        sim_letter_write(&call->reply, &envelope);
        envelope.message.release_context = envelope.loan;
        if (sim_chance(50))
            envelope.message.release = sim_loan_expect_release(envelope.loan);
        sim_handler_reply(request, &envelope.message, envelope.loan);
    }
}

/* Serial and inline functions each run one task at a time. */
static sim_thread *take_up(sim_call *call, sim_step next) {
    sim_thread *thread = sim_task_thread;
    thread->subject = call;
    thread->next = next;
    thread->exclusion = call->function == SIM_SERIAL   ? &thread->worker->in_serial
                        : call->function == SIM_INLINE ? &thread->worker->in_inline
                                                       : NULL;
    if (thread->exclusion) {
        sim_require(!*thread->exclusion, "promise 5 (one at a time)", "%s ran beside another",
                    sim_ledger_describe(call));
        *thread->exclusion = true;
    }
    return thread;
}

static void answer_and_end(sim_thread *thread) {
    answer(thread->subject);
    sim_thread_end(thread);
}

static void on_cancel(muster_request *request, void *context) {
    sim_call *call = context;
    sim_require(call->request == request && request->cancelled && !call->in_handler &&
                    !call->noticed,
                "cancel notices", "%s got one out of turn", sim_ledger_describe(call));
    sim_totals[SIM_NOTICES]++;
    call->noticed = true;
    take_up(call, answer_and_end);
}

/* A request that its caller is sure to give up may be left to its cancel notice. */
static void defer(sim_thread *thread) {
    sim_call *call = thread->subject;
    sim_totals[SIM_DEFERRALS]++;
    call->request->deferred = true;
    call->request->cancel_context = call;
    if (sim_chance(70)) {
        call->request->on_cancel = on_cancel;
        if (call->deadline != MU_NEVER && call->style != SIM_ONE_WAY && sim_chance(50))
            return;
    }
    sim_thread *helper = sim_thread_new(thread->worker);
    helper->subject = call;
    sim_thread_sleep(helper, sim_about(3 * sim_plan.handler_time), answer_and_end);
}

static void leave_handler(sim_thread *thread) {
    thread->subject->in_handler = false;
    sim_thread_end(thread);
}

static void conclude(sim_thread *thread) {
    sim_call *call = thread->subject;
    if (sim_chance(sim_plan.defer_percent)) {
        defer(thread);
    } else if (sim_chance(90)) {
        answer(call);
    } else {
        call->answer = SIM_REPLIED; /* by returning, with an empty reply */
        call->request = NULL;
    }
    if (call->function != SIM_INLINE && sim_chance(20))
        sim_thread_sleep(thread, sim_about(sim_plan.handler_time), leave_handler);
    else
        leave_handler(thread);
}

static void nest(sim_thread *thread) {
    sim_caller_nest(thread, conclude);
}

static void compute(sim_thread *thread) {
    if (thread->subject->function == SIM_INLINE || sim_chance(40))
        nest(thread);
    else
        sim_thread_sleep(thread, sim_about(sim_plan.handler_time), nest);
}

static void handle(muster_request *request, void *context) {
    sim_worker *worker = context;
    const muster_message *message = &request->parcel.message;
    uint64_t id = 0;
    if (message->body_size >= sizeof id)
        memcpy(&id, message->body, sizeof id);
    sim_call *call = sim_ledger_find(id);
    sim_require(call, "intact messages", "%s got a request that nobody made", worker->host.name);
    sim_ledger_dispatched(call, worker, request);
    call->in_handler = true;
    sim_thread *thread = take_up(call, compute);
    thread->chain = call->chain;
    if (call->function == SIM_SERIAL)
        thread->chain = (sim_chain){call->chain.slots | sim_slot_bit(call->slot), call->slot};
}

static void place(muster_placement *placement, void *context) {
    sim_loan *loan = sim_loan_for_tensors(placement->tensors, (placement->tensor_count + 1) / 2);
    placement->release = sim_loan_expect_release(loan);
    placement->release_context = loan;
}

void sim_handler_register(sim_worker *worker) {
    static const muster_handler_options options[] = {[SIM_PLACED] = {.place = place},
                                                     [SIM_SERIAL] = {.mode = MUSTER_SERIAL},
                                                     [SIM_INLINE] = {.mode = MUSTER_INLINE}};
    for (size_t i = 0; i < mu_countof(options); i++) {
        mu_error error;
        sim_require(mu_function_add(&worker->core, sim_function_names[i], handle, worker,
                                    &options[i], &error) == MUSTER_OK,
                    "simulator", "%s", error.text);
    }
}
