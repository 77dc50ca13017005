#include "tests/reference/counter.h"

latch made, destroyed, arrived;
muster_reference *_Atomic kept;

static void reply_number(muster_request *request, int number) {
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    muster_reply(request, TEXT(text));
}

static void reply_total(muster_request *request, void *total) {
    reply_number(request, *(atomic_int *)total);
}

static void destroy(void *total) {
    free(total);
    latch_raise(&destroyed);
}

muster_object counter_new(void) {
    atomic_int *total = calloc(1, sizeof *total);
    require(total);
    latch_raise(&made);
    return (muster_object){.pointer = total, .destroy = destroy, .reply = reply_total};
}

static void make(muster_request *request, void *context) {
    muster_object counter = counter_new();
    if (muster_reply_object(request, &counter) != MUSTER_OK)
        destroy(counter.pointer);
}

static void add(muster_request *request, void *context) {
    reply_number(request, ++*(atomic_int *)muster_request_object(request)->pointer);
}

static void fail_handler(muster_request *request, void *context) {
    muster_reply_error(request, 7, "out of counters");
}

static void keep(muster_request *request, void *agent) {
    kept = reference_in(agent, muster_request_message(request));
    latch_raise(&arrived);
}

static void peek(muster_request *request, void *agent) {
    muster_reference *reference = reference_in(agent, muster_request_message(request));
    latch_raise(&arrived);
    const char *text = fetch_text(reference);
    muster_reference_free(reference);
    muster_reply(request, TEXT(text));
}

static void forward(muster_request *request, void *agent) {
    int next = muster_rank(agent) + 1;
    if (next == job_options.world_size)
        keep(request, agent);
    else
        require_ok(muster_call_one_way(agent, name_of(next), "forward",
                                       muster_request_message(request), NULL));
}

static void give(muster_request *request, void *context) {
    muster_reference *reference = atomic_exchange(&kept, NULL);
    letter reply = letter_of(reference);
    require_ok(muster_reply(request, LETTER(&reply)));
    muster_reference_free(reference);
}

void counters_register(muster_agent *agent) {
    static const struct {
        const char *name;
        muster_handler handler;
    } functions[] = {{"make", make}, {"add", add},         {"fail", fail_handler}, {"keep", keep},
                     {"peek", peek}, {"forward", forward}, {"give", give}};
    for (size_t i = 0; i < countof(functions); i++)
        require_ok(muster_register(agent, functions[i].name, functions[i].handler, agent, NULL));
}

void counters_start(muster_options options) {
    job_start(options);
    for (int i = 0; i < options.world_size; i++)
        counters_register(worker(i));
}

letter letter_of(muster_reference *reference) {
    letter written = {.greeting = "hi", .ending = "bye"};
    require_ok(muster_reference_export(reference, PATIENCE, written.bytes));
    return written;
}

muster_reference *reference_in(muster_agent *agent, const muster_message *message) {
    const letter *received = message->body;
    muster_reference *reference;
    require(message->body_size >= sizeof *received);
    require_ok(muster_reference_import(agent, received->bytes, PATIENCE, &reference));
    return reference;
}

muster_reference *remote(muster_agent *agent, const char *owner, const char *function,
                         const char *text) {
    muster_reference *reference;
    require_ok(muster_call_remote(agent, owner, function, TEXT(text), NULL, &reference));
    return reference;
}

muster_status send_reference(muster_agent *agent, const char *to, const char *function,
                             muster_reference *reference) {
    letter sent = letter_of(reference);
    return muster_call(agent, to, function, LETTER(&sent), WITHIN(PATIENCE), NULL);
}

static const char *text_of(muster_status status, muster_message *result) {
    static _Thread_local char text[1024];
    snprintf(text, sizeof text, "%s",
             status == MUSTER_OK ? (const char *)result->body : muster_last_error()->message);
    muster_result_free(result);
    return text;
}

const char *fetch_text(muster_reference *reference) {
    muster_message *result;
    muster_status status = muster_reference_fetch(reference, WITHIN(PATIENCE), &result);
    return text_of(status, result);
}

const char *add_one(muster_reference *reference) {
    muster_message *result;
    muster_status status = muster_reference_call(reference, "add", NULL, WITHIN(PATIENCE), &result);
    return text_of(status, result);
}
