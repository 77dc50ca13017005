#include "tests/soak/worker.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/services.h"

#define CALL_TIMEOUT 20.0
#define SHORT_TIMEOUT 0.05
#define GRACE 5.0 /* how long a busy machine may keep a call past its deadline */
#define MEAN_PAUSE_US 500000

enum {
    POOL = 4,
    BATCH = 4,
    REFUSAL_CODE = 42,
};

static board *shared;
static muster_agent *agent;
static unsigned random_state; /* the main thread's */

static unsigned below(unsigned limit) {
    return (unsigned)rand_r(&random_state) % limit;
}

/* Payloads stay out of the heap. Each thread's arena would keep megabytes of them, which
 * malloc_trim() does not release and which would pass for the library's. */
static void *payload_new(size_t size, unsigned seed) {
    size_t length = size + 2 * sizeof(uint64_t);
    uint64_t *words =
        mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(words != MAP_FAILED);
    words[0] = length;
    pattern_fill(words + 1, size, seed);
    return words + 1;
}

static void payload_free(void *payload) {
    uint64_t *words = (uint64_t *)payload - 1;
    munmap(words, words[0]);
}

/* Serving. */

/* The body is a seed and the tensor its pattern. The reply is this worker's name and the pattern of
 * the next seed, so that neither a request nor another's reply can pass for it. */
static void transform(muster_request *request, void *context) {
    const muster_message *message = muster_request_message(request);
    unsigned seed = (unsigned)strtoul(message->body, NULL, 10);
    require(message->tensor_count == 1);
    size_t size = message->tensors[0].size;
    require(pattern_matches(message->tensors[0].data, size, seed));

    muster_tensor tensor = {.data = payload_new(size, seed + 1), .size = size};
    muster_message reply = *TEXT(muster_name(agent));
    reply.tensors = &tensor;
    reply.tensor_count = 1;
    reply.release = payload_free;
    reply.release_context = tensor.data;
    require_ok(muster_reply(request, &reply));
}

static void finish_detour(muster_future *future, void *request) {
    require_ok(muster_future_wait(future, NULL));
    transform(request, NULL);
}

/* The two that follow call a steady worker before they answer. */
static void transform_deferred(muster_request *request, void *context) {
    muster_defer(request, NULL, NULL);
    muster_call_options options = {.callback = finish_detour, .callback_context = request};
    require_ok(muster_call_async(agent, "slot0", "echo", NULL, &options, NULL));
}

static void transform_nested(muster_request *request, void *context) {
    require(strcmp(ask(agent, "slot1", "echo", "nested"), "nested") == 0);
    transform(request, NULL);
}

static void refuse(muster_request *request, void *context) {
    require_ok(muster_reply_error(request, REFUSAL_CODE, "%s", request_text(request)));
}

static void ignore(muster_request *request, void *context) {
    muster_defer(request, echo_handler, NULL);
}

/* Calling. */

typedef struct trial {
    slot *target;
    unsigned phase; /* the target's, before the call */
    char name[32];
    const char *function;
    unsigned seed;
    char body[16];
    muster_tensor tensor;
    muster_message message;
    muster_call_options options;
    double start;
} trial;

static void name_worker(char name[32], int index, unsigned phase) {
    if (index < SLOTS - RENAMED_SLOTS)
        snprintf(name, 32, "slot%d", index);
    else
        snprintf(name, 32, "slot%d.%u", index, phase / 2);
}

static size_t pick_size(void) {
    unsigned share = below(100);
    return below(share < 80 ? KIB : share < 98 ? 64 * KIB : 2 * MIB);
}

static void prepare(trial *self, int index, const char *function, double timeout) {
    *self = (trial){.target = &shared->slots[index],
                    .phase = shared->slots[index].phase,
                    .function = function,
                    .seed = below(1 << 20),
                    .tensor.size = pick_size(),
                    .options.timeout = timeout,
                    .start = seconds_now()};
    name_worker(self->name, index, self->phase);
    snprintf(self->body, sizeof self->body, "%u", self->seed);
    self->tensor.data = payload_new(self->tensor.size, self->seed);
    self->message = *TEXT(self->body);
    self->message.tensors = &self->tensor;
    self->message.tensor_count = 1;
}

static _Noreturn void complain(const trial *self, muster_status status, const char *complaint) {
    fprintf(stderr, "%s: a call to %s function %s %s: %s after %.3f s: %s\n", muster_name(agent),
            self->name, self->function, complaint, muster_status_name(status),
            seconds_now() - self->start, status == MUSTER_OK ? "" : muster_last_error()->message);
    abort();
}

static bool is_excused(const trial *self, muster_status status) {
    bool disturbed = self->phase % 2 == 0 || self->target->phase != self->phase;
    return disturbed &&
           (status == MUSTER_DIED || status == MUSTER_LEFT || status == MUSTER_NO_WORKER ||
            status == MUSTER_DISCONNECTED || status == MUSTER_UNREACHABLE);
}

static bool is_right(const trial *self, const muster_message *result) {
    return strcmp(result->body, self->name) == 0 && result->tensor_count == 1 &&
           result->tensors[0].size == self->tensor.size &&
           pattern_matches(result->tensors[0].data, self->tensor.size, self->seed + 1);
}

static void judge(trial *self, muster_status status, muster_status expected,
                  const muster_message *result) {
    if (seconds_now() > self->start + self->options.timeout + GRACE)
        complain(self, status, "outlived its deadline");
    if (status != expected && !is_excused(self, status))
        complain(self, status, "ended unexpectedly");
    const muster_error *error = muster_last_error();
    if ((result && !is_right(self, result)) ||
        (status == MUSTER_HANDLER_FAILED &&
         (error->code != REFUSAL_CODE || strcmp(error->detail, self->body) != 0)))
        complain(self, status, "got a wrong answer");
    shared->outcomes[status]++;
    shared->bytes_checked += result ? self->tensor.size : 0;
    payload_free(self->tensor.data);
}

static const char *pick_function(void) {
    static const char *const functions[] = {"ordinary", "serial", "inline", "deferred", "nested"};
    return functions[below(countof(functions))];
}

static void call_blocking(const char *function, double timeout, muster_status expected) {
    trial it;
    prepare(&it, (int)below(SLOTS), function, timeout);
    muster_message *result;
    muster_status status = muster_call(agent, it.name, function, &it.message, &it.options, &result);
    judge(&it, status, expected, result);
    muster_result_free(result);
}

static void call_one_way(void) {
    trial it;
    prepare(&it, (int)below(SLOTS), pick_function(), CALL_TIMEOUT);
    judge(&it, muster_call_one_way(agent, it.name, it.function, &it.message, &it.options),
          MUSTER_OK, NULL);
}

static muster_future *start(trial *self, const char *function) {
    prepare(self, (int)below(SLOTS), function, CALL_TIMEOUT);
    self->message.lend = below(2);
    muster_future *future = NULL;
    muster_status status =
        muster_call_async(agent, self->name, function, &self->message, &self->options, &future);
    if (status == MUSTER_OK)
        return future;
    require(!future);
    judge(self, status, MUSTER_OK, NULL);
    return NULL;
}

static void finish(trial *self, muster_future *future, muster_status expected) {
    if (!future)
        return;
    const muster_message *result;
    muster_status status = muster_future_wait(future, &result);
    judge(self, status, expected, result);
    muster_future_free(future);
}

static void call_several(void) {
    trial trials[BATCH];
    muster_future *futures[BATCH];
    for (int i = 0; i < BATCH; i++)
        futures[i] = start(&trials[i], pick_function());
    for (int i = 0; i < BATCH; i++)
        finish(&trials[i], futures[i], MUSTER_OK);
}

static void call_and_cancel(void) {
    trial it;
    muster_future *future = start(&it, "ignore");
    usleep(below(5000));
    if (future)
        muster_future_cancel(future);
    finish(&it, future, MUSTER_CANCELLED);
}

static void call_somehow(void) {
    unsigned share = below(100);
    if (share < 55)
        call_blocking(pick_function(), CALL_TIMEOUT, MUSTER_OK);
    else if (share < 70)
        call_several();
    else if (share < 85)
        call_one_way();
    else if (share < 90)
        call_blocking("refuse", CALL_TIMEOUT, MUSTER_HANDLER_FAILED);
    else if (share < 95)
        call_blocking("ignore", SHORT_TIMEOUT, MUSTER_TIMED_OUT);
    else
        call_and_cancel();
}

/* Living. */

static void join(int index, const char *store) {
    char name[32];
    name_worker(name, index, shared->slots[index].phase);
    agent = muster_agent_new(&(muster_options){
        .store = store,
        .store_host = MUSTER_OFF,
        .elastic = MUSTER_ON,
        .name = name,
        .max_pipes = POOL,
        .transport = index % 4 == 3 ? MUSTER_TRANSPORT_TCP : MUSTER_TRANSPORT_AUTO});
    require(agent);
    serve(agent, "ordinary", transform, MUSTER_ORDINARY);
    serve(agent, "serial", transform, MUSTER_SERIAL);
    serve(agent, "inline", transform, MUSTER_INLINE);
    serve(agent, "deferred", transform_deferred, MUSTER_ORDINARY);
    serve(agent, "nested", transform_nested, MUSTER_ORDINARY);
    serve(agent, "refuse", refuse, MUSTER_ORDINARY);
    serve(agent, "ignore", ignore, MUSTER_ORDINARY);
    serve(agent, "echo", echo_handler, MUSTER_ORDINARY);
    require_ok(muster_join(agent));
}

void worker_run(board *common, int index, const char *store, unsigned seed) {
    shared = common;
    random_state = seed;
    slot *own = &shared->slots[index];
    join(index, store);
    own->phase++;
    require_ok(muster_worker_wait(agent, "slot0", 0, NULL));
    require_ok(muster_worker_wait(agent, "slot1", 0, NULL));

    while (own->duty == DUTY_WORK) {
        if (shared->resting && index < STEADY_SLOTS)
            malloc_trim(0);
        struct mallinfo2 heap = mallinfo2();
        own->heap_bytes = heap.uordblks + heap.hblkhd;
        own->last_progress = seconds_now();
        usleep(below(2 * MEAN_PAUSE_US));
        if (!shared->resting)
            call_somehow();
    }
    muster_status status = own->duty == DUTY_LEAVE ? muster_leave(agent) : muster_shutdown(agent);
    require(status == MUSTER_OK || (own->duty == DUTY_SHUT_DOWN && status == MUSTER_DIED));
    muster_agent_free(agent);
    exit(0);
}
