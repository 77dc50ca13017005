#include "tests/fuzz/program.h"

#include <stdlib.h>

#include "rpc/core/barrier.h"
#include "rpc/core/call.h"
#include "rpc/core/request.h"
#include "rpc/reference/holder.h"
#include "rpc/reference/object.h"
#include "tests/fuzz/forge.h"

enum {
    MAX_CALLS = 16,
    MAX_DEFERRED = 8,
    DESTINATION_SIZE = 64,
};

typedef struct made_call {
    mu_call *call;
    muster_tensor into; /* freed as soon as the call completes */
    int callbacks;
} made_call;

static struct program {
    mu_core *core;
    made_call calls[MAX_CALLS];
    size_t call_count;
    mu_request *deferred[MAX_DEFERRED];
    size_t deferred_count;
    mu_task *held[PROGRAM_THREADS + 1]; /* have run, and keep their threads as if waiting */
    size_t held_count;
    int releases_owed;
    mu_barrier barrier;
} program;

static void check_message(const muster_message *message) {
    fuzz_touch(message->body, message->body_size);
    REQUIRE(((const char *)message->body)[message->body_size] == '\0');
    for (size_t i = 0; i < message->tensor_count; i++) {
        const muster_tensor *tensor = &message->tensors[i];
        REQUIRE((uintptr_t)tensor->data % MU_BLOCK_ALIGNMENT == 0);
        fuzz_touch(tensor->data, tensor->size);
        fuzz_touch(tensor->shape, (size_t)tensor->dimensions * sizeof *tensor->shape);
    }
}

static void release(void *memory) {
    REQUIRE(program.releases_owed-- > 0);
    free(memory);
}

/* Serving. */

static void echo(muster_request *request, void *context) {
    mu_error error;
    check_message(&request->parcel.message);
    if (request->subject)
        check_message(request->subject->value.message);
    mu_outgoing *reply = mu_request_prepare(request, &request->parcel.message, &error);
    REQUIRE(reply);
    if (reply->copy.bytes)
        mu_outgoing_copy(reply);
    mu_request_answer(request, reply);
}

static void on_cancel(muster_request *request, void *context) {
    REQUIRE(request->cancelled && !request->answered);
}

static void defer(muster_request *request, void *context) {
    if (program.deferred_count == MAX_DEFERRED)
        return;
    program.deferred[program.deferred_count++] = request;
    muster_defer(request, request->id % 2 ? on_cancel : NULL, NULL);
}

static void place(muster_placement *placement, void *context) {
    if (placement->tensors->size > DESTINATION_SIZE)
        return;
    placement->tensors->data = aligned_alloc(MU_BLOCK_ALIGNMENT, DESTINATION_SIZE);
    placement->release = release;
    placement->release_context = placement->tensors->data;
    program.releases_owed++;
}

static void ignore_worker(muster_worker_event event, const muster_worker *worker, void *context) {
    REQUIRE(strlen(worker->name) <= MUSTER_MAX_NAME);
}

static void serve(const char *name, muster_handler handler, muster_handler_options options) {
    mu_error error;
    REQUIRE(mu_function_add(program.core, name, handler, NULL, &options, &error) == MUSTER_OK);
}

void program_start(mu_core *core) {
    program = (struct program){.core = core, .barrier.done.happened = true};
    core->roster.callback = ignore_worker;
    serve("echo", echo, (muster_handler_options){0});
    serve("serial", defer, (muster_handler_options){.mode = MUSTER_SERIAL});
    serve("inline", echo, (muster_handler_options){.mode = MUSTER_INLINE});
    serve("defer", defer, (muster_handler_options){0});
    serve("place", echo, (muster_handler_options){.place = place});
}

muster_status program_open_references(mu_core *core, mu_error *error) {
    return mu_references_open(core, echo, error);
}

/* Calling. */

static void on_complete(muster_future *call, void *context) {
    made_call *made = context;
    REQUIRE(call->completed.happened && !made->callbacks++);
}

static void make_call(fuzz_input *input, bool remote) {
    static const char *const workers[] = {"a", "a", "b", "self", "nobody"};
    static const char *const functions[] = {FORGE_FUNCTIONS};
    static const unsigned flags[] = {0, MU_FLAG_NESTED, MU_FLAG_ONE_WAY, MU_FLAG_AWAITED};
    static const mu_time timeouts[] = {MU_NEVER, MU_SECOND};
    if (program.call_count == MAX_CALLS)
        return;
    made_call *made = &program.calls[program.call_count];
    muster_call_options options = {
        .into = &made->into, .into_count = 1, .callback = on_complete, .callback_context = made};
    mu_call_plan plan = {.worker = FUZZ_PICK(input, workers), .options = &options};
    plan.function = FUZZ_PICK(input, functions);
    plan.worker_size = strlen(plan.worker);
    plan.function_size = strlen(plan.function);
    plan.flags = FUZZ_PICK(input, flags);
    plan.timeout = FUZZ_PICK(input, timeouts);
    forged_message forged;
    forge_message(&forged, input);
    forged.message.release = release;

    mu_error error;
    mu_reference *result = remote ? mu_reference_create(program.core, plan.worker, &error) : NULL;
    plan.result = result ? result->id : 0;
    mu_call *call = mu_call_new(program.core, &plan, &forged.message, &error);
    bool started = call && mu_call_start(call, &error) == MUSTER_OK;
    if (result)
        mu_reference_release(result);
    if (!started) {
        fuzz_check_failure(error.status, error.text);
        if (call)
            mu_call_unref(call);
        return;
    }
    *made = (made_call){.call = call, .into.size = DESTINATION_SIZE};
    if (fuzz_below(input, 2))
        made->into.data = aligned_alloc(MU_BLOCK_ALIGNMENT, DESTINATION_SIZE);
    program.call_count++;
    program.releases_owed++;
}

static void take_back_destinations(void) {
    for (made_call *made = program.calls; made < program.calls + program.call_count; made++) {
        if (!made->call->completed.happened || !made->into.size)
            continue;
        if (made->call->outcome.status == MUSTER_OK)
            check_message(&made->call->reply.message);
        else
            fuzz_touch(made->call->outcome.detail, strlen(made->call->outcome.detail));
        free(made->into.data);
        made->into = (muster_tensor){0};
    }
}

/* Threads. */

static mu_task *run_task(void) {
    mu_scheduler *scheduler = program.core->host.scheduler;
    mu_task *task = mu_scheduler_take_inline(scheduler);
    if (task || (task = mu_scheduler_take(scheduler)))
        task->ops->run(task);
    return task;
}

static void hold_task(void) {
    mu_task *task = run_task();
    if (!task)
        return;
    REQUIRE(program.held_count <= PROGRAM_THREADS);
    program.held[program.held_count++] = task;
    if (!mu_task_is_inline(task))
        mu_scheduler_block(program.core->host.scheduler, task);
}

static void finish_held(void) {
    while (program.held_count) {
        mu_task *task = program.held[--program.held_count];
        if (!mu_task_is_inline(task))
            mu_scheduler_unblock(program.core->host.scheduler, task);
        mu_scheduler_finish(program.core->host.scheduler, task);
    }
}

bool program_run_tasks(void) {
    bool any = false;
    take_back_destinations();
    for (mu_task *task; (task = run_task()); any = true)
        mu_scheduler_finish(program.core->host.scheduler, task);
    return any;
}

static void end_job(unsigned choice) {
    mu_core *core = program.core;
    if (!core->join.done.happened || core->state != MU_CORE_MEMBER)
        return;
    if (choice == 0)
        mu_departure_shut_down(core);
    else if (choice == 1)
        mu_departure_leave(core);
    else if (program.barrier.done.happened)
        mu_barrier_start(&program.barrier, core, "barrier", NULL, NULL, 0, 5 * MU_SECOND);
}

void program_act(fuzz_input *input) {
    unsigned choice = fuzz_byte(input);
    switch (choice % 8) {
    case 3:
        if (program.call_count)
            mu_call_abandon(program.calls[choice / 8 % program.call_count].call, MUSTER_CANCELLED,
                            "cancelled");
        break;
    case 4:
        if (program.deferred_count)
            echo(program.deferred[--program.deferred_count], NULL);
        break;
    case 5:
        hold_task();
        break;
    case 6:
        finish_held();
        break;
    case 7:
        end_job(choice / 8 % 3);
        break;
    default:
        make_call(input, choice % 32 == 10);
    }
    take_back_destinations();
}

void program_finish(void) {
    finish_held();
    program_run_tasks();
    REQUIRE(program.barrier.done.happened);
    for (made_call *made = program.calls; made < program.calls + program.call_count; made++) {
        /* One that never got credit counts as refused. */
        REQUIRE(made->call->completed.happened && made->callbacks == !made->call->provisional);
        program.releases_owed -= made->call->provisional;
        mu_call_unref(made->call);
    }
}

void program_check(void) {
    REQUIRE(!program.releases_owed);
}
