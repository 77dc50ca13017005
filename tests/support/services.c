#include "tests/support/services.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

latch blocked, gate, parked, cancelled;

static pthread_mutex_t parking_lock = PTHREAD_MUTEX_INITIALIZER;
static muster_request *parking[1024];

const char *request_text(const muster_request *request) {
    return muster_request_message(request)->body;
}

void echo_handler(muster_request *request, void *context) {
    require_ok(muster_reply(request, muster_request_message(request)));
}

static void name_handler(muster_request *request, void *context) {
    require_ok(muster_reply(request, TEXT(muster_name(muster_request_agent(request)))));
}

void block_handler(muster_request *request, void *context) {
    latch_raise(&blocked);
    latch_wait(&gate, 1);
}

static void note_cancellation(muster_request *request, void *context) {
    latch_raise(&cancelled);
}

void park_handler(muster_request *request, void *context) {
    muster_defer(request, note_cancellation, NULL);
    pthread_mutex_lock(&parking_lock);
    int index = latch_count(&parked);
    require(index < (int)countof(parking));
    parking[index] = request;
    latch_raise(&parked);
    pthread_mutex_unlock(&parking_lock);
}

muster_request *parked_request(int index) {
    latch_wait(&parked, index + 1);
    return parking[index];
}

void relay_handler(muster_request *request, void *context) {
    const char *route = request_text(request);
    char worker[128], function[128];
    int length = 0;
    require(sscanf(route, "%127[^/]/%127s %n", worker, function, &length) == 2);

    muster_message *result;
    if (muster_call(muster_request_agent(request), worker, function, TEXT(route + length), NULL,
                    &result) == MUSTER_OK) {
        require_ok(muster_reply(request, result));
        muster_result_free(result);
        return;
    }
    const muster_error *error = muster_last_error();
    if (error->status == MUSTER_HANDLER_FAILED)
        require_ok(muster_reply_error(request, error->code, "%s", error->detail));
    else
        require_ok(muster_reply_error(request, (int)error->status, "%s", error->message));
}

void serve(muster_agent *agent, const char *function, muster_handler handler,
           muster_handler_mode mode) {
    assert_ok(
        muster_register(agent, function, handler, NULL, &(muster_handler_options){.mode = mode}));
}

void services_register(muster_agent *agent) {
    serve(agent, "echo", echo_handler, MUSTER_ORDINARY);
    serve(agent, "name", name_handler, MUSTER_ORDINARY);
    serve(agent, "block", block_handler, MUSTER_ORDINARY);
    serve(agent, "park", park_handler, MUSTER_ORDINARY);
    serve(agent, "relay", relay_handler, MUSTER_ORDINARY);
}

muster_status call(muster_agent *agent, const char *worker, const char *function,
                   const char *text) {
    return muster_call(agent, worker, function, TEXT(text), NULL, NULL);
}

muster_future *start_call(muster_agent *agent, const char *worker, const char *function,
                          const char *text) {
    muster_future *future;
    require_ok(muster_call_async(agent, worker, function, TEXT(text), NULL, &future));
    return future;
}

static const char *keep_text(const muster_message *result) {
    static _Thread_local char text[1024];
    snprintf(text, sizeof text, "%s",
             result ? (const char *)result->body : muster_last_error()->message);
    return text;
}

const char *ask(muster_agent *agent, const char *worker, const char *function, const char *text) {
    muster_message *result;
    muster_call(agent, worker, function, TEXT(text), NULL, &result);
    const char *reply = keep_text(result);
    muster_result_free(result);
    return reply;
}

const char *await_text(muster_future *future) {
    const muster_message *result;
    muster_future_wait(future, &result);
    const char *reply = keep_text(result);
    muster_future_free(future);
    return reply;
}

muster_status await_status(muster_future *future) {
    muster_status status = muster_future_wait(future, NULL);
    muster_future_free(future);
    return status;
}

static uint64_t pattern_word(size_t index, unsigned seed) {
    return (index + 1 + ((uint64_t)seed << 40)) * UINT64_C(0x9e3779b97f4a7c15);
}

void pattern_fill(uint64_t *words, size_t size, unsigned seed) {
    for (size_t i = 0; i <= size / 8; i++)
        words[i] = pattern_word(i, seed);
}

void *pattern_new(size_t size, unsigned seed) {
    uint64_t *words = malloc(size + 8);
    require(words);
    pattern_fill(words, size, seed);
    return words;
}

bool pattern_matches(const void *bytes, size_t size, unsigned seed) {
    const char *next = bytes;
    for (size_t i = 0; i < size / 8; i++, next += 8) {
        uint64_t word;
        memcpy(&word, next, 8);
        if (word != pattern_word(i, seed))
            return false;
    }
    uint64_t last = pattern_word(size / 8, seed);
    return size % 8 == 0 || memcmp(next, &last, size % 8) == 0;
}
