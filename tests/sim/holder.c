#include "tests/sim/holder.h"

#include "rpc/reference/object.h"
#include "tests/sim/blame.h"
#include "tests/sim/census.h"
#include "tests/sim/faults.h"
#include "tests/sim/handler.h"
#include "tests/sim/ledger.h"

#define LONGEST_LINGER (400 * MU_SECOND)
#define LONGEST_IMPORT (30 * MU_SECOND)

/* The body of every message here. */
typedef struct packet {
    sim_object *made;    /* by this call, or NULL */
    sim_object *carried; /* or NULL */
    int hops;            /* that it has yet to be forwarded */
    int steps;           /* for whoever imports it */
    unsigned char bytes[MUSTER_REFERENCE_SIZE];
} packet;

static void act(sim_thread *thread);

static int any_slot(void) {
    return (int)sim_between(0, sim_plan.size - 1);
}

static mu_time some_time(void) {
    return sim_about(sim_pick(0, sim_plan.lag, sim_plan.latency, 6 * sim_plan.latency,
                              sim_plan.pace, sim_plan.handler_time));
}

static packet packet_in(const muster_message *message) {
    packet contents;
    sim_require(message->body_size == sizeof contents, "intact messages", "a packet has %zu bytes",
                message->body_size);
    memcpy(&contents, message->body, sizeof contents);
    return contents;
}

/* Gives the caller's reference, or NULL if the call was refused. */
static mu_call *start_call(sim_worker *worker, int slot, mu_call_plan plan, const packet *body) {
    static const muster_call_options options;
    static unsigned char ballast[3 * MU_MAX_INLINE];
    muster_message message = {.body = body,
                              .body_size = sizeof *body,
                              .tensors = &(muster_tensor){.data = ballast, .size = sizeof ballast},
                              .tensor_count = sim_chance(sim_plan.large_percent)};
    plan.worker = sim_slot_name(slot);
    plan.worker_size = strlen(plan.worker);
    plan.function_size = strlen(plan.function);
    plan.options = &options;
    plan.flags |= sim_chance(sim_plan.nest_percent) ? MU_FLAG_NESTED : 0;
    plan.timeout = sim_chance(sim_plan.deadline_percent) ? 1 + some_time() : SIM_LONGEST_USE;
    sim_ledger_introduce(worker->host.slot, slot);
    if (body->carried) {
        sim_trace(worker->host.name, "sends object %d to %s", body->carried->id, plan.worker);
        sim_ledger_introduce(slot, body->carried->slot);
        sim_faults_ambush(worker, slot);
        sim_slot_each(receiver, slot) sim_census_involve(body->carried, receiver, SIM_LET_GO);
    }
    mu_error error;
    mu_call *call = mu_call_new(&worker->core, &plan, &message, &error);
    if (call && call->outgoing->copy.bytes)
        mu_outgoing_copy(call->outgoing);
    if (!call || mu_call_start(call, &error) == MUSTER_OK)
        return call;
    mu_call_unref(call);
    return NULL;
}

static void forget(mu_call *call) {
    if (call)
        mu_call_unref(call);
}

/* Each handle has a thread, which acts on it a few times and frees it. */

static void let_go(sim_thread *thread) {
    sim_handle *handle = thread->handle;
    sim_trace(handle->worker->host.name, "lets go of object %d", handle->object->id);
    /* That of a killed worker is in truth never freed. */
    if (handle->grip == SIM_HOLDING &&
        (handle->worker->core.state == MU_CORE_STOPPED || sim_chance(6))) {
        handle->grip = SIM_HOARDING;
    } else {
        handle->grip = SIM_LET_GO;
        mu_reference_release(handle->reference);
    }
    sim_thread_end(thread);
}

static void proceed(sim_thread *thread) {
    if (sim_chance(50))
        act(thread);
    else
        sim_thread_sleep(thread, some_time(), act);
}

/* Threads share a reference, and a simulated event has room for one waiter. */
static bool polls_for_count(sim_thread *thread) {
    sim_handle *handle = thread->handle;
    if (handle->reference->settled.happened) {
        sim_census_settled(handle);
        return false;
    }
    handle->patience += handle->patience / 2 + sim_plan.latency;
    sim_thread_sleep(thread, handle->patience, handle->patience < LONGEST_IMPORT ? act : let_go);
    return true;
}

static void take_up(sim_handle *handle, mu_reference *reference, int steps) {
    sim_thread *thread = sim_thread_new(handle->worker);
    thread->handle = handle;
    handle->reference = reference;
    handle->steps_left = steps;
    sim_thread_sleep(thread, some_time(), act);
}

static void import(sim_worker *worker, const packet *body) {
    mu_error error;
    mu_reference *reference =
        body->carried ? mu_reference_import(&worker->core, body->bytes, &error) : NULL;
    if (!reference)
        return;
    sim_trace(worker->host.name, "imports object %d", body->carried->id);
    take_up(sim_census_involve(body->carried, worker, SIM_AWAITING), reference, body->steps);
}

static packet packet_of(const sim_handle *handle) {
    packet body = {.carried = handle->object, .steps = handle->steps_left};
    mu_reference_export(handle->reference, body.bytes);
    sim_totals[SIM_EARLY_EXPORTS] += !handle->object->owner;
    return body;
}

/* Made by a call, with the references that `body` has, and perhaps on a subject. */
static void create(sim_worker *worker, int slot, uint64_t subject, packet body, int steps) {
    mu_error error;
    sim_ledger_introduce(worker->host.slot, slot);
    mu_reference *reference = mu_reference_create(&worker->core, sim_slot_name(slot), &error);
    if (!reference)
        return;
    body.made = sim_census_open(slot);
    body.made->content = body.carried;
    sim_trace(worker->host.name, "asks %s for object %d", sim_slot_name(slot), body.made->id);
    take_up(sim_census_involve(body.made, worker, SIM_HOLDING), reference, steps);
    mu_call_plan plan = {.function = "make", .subject = subject, .result = reference->id};
    mu_call *call = start_call(worker, slot, plan, &body);
    if (!call)
        body.made->handles->steps_left = 0;
    forget(call);
}

static void on_reply(sim_thread *thread) {
    sim_handle *handle = thread->handle;
    mu_call *call = handle->call;
    if (call->subject)
        sim_census_used(handle, call);
    if (call->outcome.status == MUSTER_OK && call->reply.message.body_size) {
        packet body = packet_in(&call->reply.message);
        body.steps = handle->steps_left / 2;
        import(handle->worker, &body);
    }
    mu_call_unref(call);
    if (handle->grip == SIM_LET_GO)
        sim_thread_end(thread);
    else
        proceed(thread);
}

static void await_reply(sim_thread *thread, mu_call *call) {
    thread->handle->call = call;
    if (call)
        sim_thread_await(thread, &call->completed, "a call about an object", on_reply);
    else
        let_go(thread);
}

static void use(sim_thread *thread) {
    sim_handle *handle = thread->handle;
    sim_object *object = handle->object;
    static const char *const functions[] = {"use", MU_REFERENCE_WAIT, MU_REFERENCE_FETCH};
    mu_call_plan plan = {.subject = handle->reference->id};
    plan.function = functions[sim_draw() % mu_countof(functions)];
    if (object->content)
        sim_ledger_introduce(handle->worker->host.slot, object->content->slot);
    await_reply(thread, start_call(handle->worker, object->slot, plan, &(packet){0}));
}

/* The reply brings the reference back, perhaps while this worker's DROP is under way. */
static void bounce(sim_thread *thread) {
    sim_handle *handle = thread->handle;
    packet body = packet_of(handle);
    mu_call *call =
        start_call(handle->worker, any_slot(), (mu_call_plan){.function = "echo"}, &body);
    if (call) {
        handle->grip = SIM_LET_GO;
        mu_reference_release(handle->reference);
    }
    await_reply(thread, call);
}

static void pass_on(sim_worker *worker, const packet *body) {
    mu_call_plan plan = {.function = "take", .flags = sim_chance(50) ? MU_FLAG_ONE_WAY : 0};
    forget(start_call(worker, any_slot(), plan, body));
}

static void export(sim_thread *thread) {
    sim_handle *handle = thread->handle;
    int choice = (int)sim_between(0, 5);
    if (choice == 0) {
        bounce(thread);
        return;
    }
    packet body = packet_of(handle);
    body.hops = (int)sim_pick(0, 0, 1, 2, 5);
    if (choice == 1)
        create(handle->worker, any_slot(), 0, body, handle->steps_left);
    else
        pass_on(handle->worker, &body);
    proceed(thread);
}

static void act(sim_thread *thread) {
    sim_handle *handle = thread->handle;
    const mu_reference *reference = handle->reference;
    bool exports = sim_chance(60) && handle->steps_left;
    if ((exports || handle->grip == SIM_AWAITING || reference->settled.happened) &&
        polls_for_count(thread))
        return;
    mu_error error;
    if (!handle->steps_left-- || mu_reference_check(reference, &error) != MUSTER_OK) {
        let_go(thread);
    } else if (exports) {
        export(thread);
    } else if (sim_chance(80)) {
        use(thread);
    } else {
        create(handle->worker, handle->object->slot, reference->id, (packet){0},
               handle->steps_left);
        proceed(thread);
    }
}

static void begin(sim_thread *thread) {
    sim_worker *worker = thread->worker;
    int steps = (int)sim_between(0, 3);
    sim_thread_end(thread);
    if (sim_chance(75)) {
        create(worker, any_slot(), 0, (packet){0}, steps);
        return;
    }
    mu_error error;
    if (mu_core_check_member(&worker->core, &error) != MUSTER_OK)
        return;
    sim_object *object = sim_census_open(worker->host.slot);
    muster_object value = sim_census_make(object, worker);
    mu_reference *reference = mu_reference_create(&worker->core, worker->core.name, &error);
    sim_require(reference, "simulator", "%s", error.text);
    mu_object *wrapper = mu_object_find(&worker->core, reference->id);
    sim_require(mu_object_fill(wrapper, &value, &error) == MUSTER_OK, "simulator", "%s",
                error.text);
    take_up(sim_census_involve(object, worker, SIM_HOLDING), reference, steps);
}

void sim_holder_spawn(sim_worker *worker) {
    for (int i = 0; i < sim_plan.objects; i++)
        sim_thread_sleep(sim_thread_new(worker), some_time(), begin);
}

/* Handlers. */

static sim_object *subject_of(const mu_request *request) {
    return request->subject ? request->subject->value.pointer : NULL;
}

static void end_handler(sim_thread *thread) {
    if (subject_of(thread->request))
        subject_of(thread->request)->users--;
    sim_thread_end(thread);
}

/* Takes its time, and then goes on to the step that is its function's context. */
static void handle_request(muster_request *request, void *context) {
    sim_object *subject = subject_of(request);
    if (subject) {
        sim_require(!subject->freed, "references (never freed while held)",
                    "a handler was given object %d", subject->id);
        subject->users++;
    }
    sim_task_thread->request = request;
    sim_task_thread->next = *(const sim_step *)context;
}

static void answer_with_object(sim_thread *thread) {
    mu_request *request = thread->request;
    mu_error error;
    if (sim_chance(10)) {
        mu_request_fail(request, MUSTER_HANDLER_FAILED, 1, "it could not be made");
    } else {
        muster_object value =
            sim_census_make(packet_in(&request->parcel.message).made, thread->worker);
        value.message = &request->parcel.message;
        mu_request_heed_cancellation(request);
        sim_require(mu_object_fill(request->result, &value, &error) == MUSTER_OK, "simulator", "%s",
                    error.text);
        mu_request_fail(request, MUSTER_OK, 0, "");
    }
    end_handler(thread);
}

static void note_carrier(sim_thread *thread) {
    packet body = packet_in(&thread->request->parcel.message);
    if (body.carried)
        sim_census_involve(body.carried, thread->worker, SIM_LET_GO);
}

static void serve_make(sim_thread *thread) {
    note_carrier(thread);
    sim_thread_sleep(thread, some_time(), answer_with_object);
}

static void serve_use(sim_thread *thread) {
    sim_thread_sleep(thread, some_time(), end_handler);
}

static void serve_take(sim_thread *thread) {
    packet body = packet_in(&thread->request->parcel.message);
    note_carrier(thread);
    if (body.hops--) {
        sim_totals[SIM_FORWARDS]++;
        pass_on(thread->worker, &body);
    } else {
        import(thread->worker, &body);
    }
    end_handler(thread);
}

static void serve_echo(sim_thread *thread) {
    note_carrier(thread);
    sim_handler_reply(thread->request, &thread->request->parcel.message, NULL);
    end_handler(thread);
}

static void serve_fetch(muster_request *request, void *context) {
    if (request->subject->value.message)
        sim_handler_reply(request, request->subject->value.message, NULL);
}

muster_status sim_holder_open(mu_core *core, mu_error *error) {
    return mu_references_open(core, serve_fetch, error);
}

void sim_holder_register(sim_worker *worker) {
    static struct {
        const char *name;
        sim_step step;
    } functions[] = {
        {"make", serve_make}, {"use", serve_use}, {"take", serve_take}, {"echo", serve_echo}};
    for (size_t i = 0; i < mu_countof(functions); i++) {
        mu_error error;
        sim_require(mu_function_add(&worker->core, functions[i].name, handle_request,
                                    &functions[i].step, &(muster_handler_options){0},
                                    &error) == MUSTER_OK,
                    "simulator", "%s", error.text);
    }
}

/* Lingering. */

/* Without the store no death is reported, and a worker that has cast what may be its last vote
 * holds back its DROPs. */
static bool waits_in_vain(const sim_worker *worker) {
    for (int slot = 0; slot < sim_plan.size; slot++)
        sim_slot_each(other, slot) if (other->core.departure.holding) return true;
    return worker->core.state == MU_CORE_STOPPED || sim_blame_is_suspect(worker);
}

static void linger(sim_thread *main) {
    sim_worker *worker = main->worker;
    const sim_object *due = sim_census_due(worker);
    if (!due || waits_in_vain(worker)) {
        main->after_calls(main);
        return;
    }
    mu_time waited = sim_now() - worker->lingering_since;
    sim_require(waited < LONGEST_LINGER, "references (freed eventually)", "%s still has object %d",
                worker->host.name, due->id);
    sim_thread_sleep(main, waited / 2 + sim_plan.latency, linger);
}

void sim_holder_linger(sim_thread *main, sim_step then) {
    mu_time delay = sim_about(sim_plan.pace);
    if (!sim_plan.objects || sim_chance(30)) {
        sim_thread_sleep(main, delay, then);
        return;
    }
    main->after_calls = then;
    main->worker->lingering_since = sim_now();
    sim_thread_sleep(main, delay + 20 * some_time(), linger);
}
