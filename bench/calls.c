/* `muster-bench calls`: rank 0 measures calls to rank 1, which serves them while it waits in
 * shutdown. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "flags.h"
#include "statistics.h"

#define WARM_UP_SECONDS 0.2
#define MEASURE_SECONDS 1.0
#define MAX_ROUND_TRIPS 500000
#define WINDOW 64
#define TUNED_POLL_SECONDS 1e-3

#define PUSHES 9 /* after one that warms both buffers */
#define PUSH_BYTES ((size_t)64 << 20)
#define PUSH_WORDS (PUSH_BYTES / sizeof(uint64_t))
#define STAMP_STRIDE (PUSH_WORDS / 64)

struct bench {
    muster_agent *agent;
    muster_worker callee;
    uint64_t sequence; /* makes each small call differ from every other */
    uint64_t *words;   /* what is pushed from, or into */

    double first_call;
    double round_trip;
    double round_trip_p99;
    double calls_per_second;
    double push_seconds;
};

/* Small calls. */

struct payload {
    uint64_t words[8];
};

static struct payload payload_of(uint64_t sequence) {
    struct payload payload;
    for (uint64_t i = 0; i < 8; i++)
        payload.words[i] = sequence * 8 + i;
    return payload;
}

static void echo(muster_request *request, void *context) {
    muster_reply(request, muster_request_message(request));
}

static bool check_echo(const muster_message *reply, uint64_t sequence) {
    struct payload sent = payload_of(sequence);
    return (reply->body_size == sizeof sent && memcmp(reply->body, &sent, sizeof sent) == 0) ||
           fail("an echo differs from what was sent");
}

static bool time_round_trip(struct bench *bench, double *seconds) {
    struct payload payload = payload_of(++bench->sequence);
    muster_message message = {.body = &payload, .body_size = sizeof payload}, *reply;

    double start = now();
    muster_status status =
        muster_call(bench->agent, bench->callee.name, "echo", &message, NULL, &reply);
    *seconds = now() - start;

    bool ok = succeeded(status) && check_echo(reply, bench->sequence);
    muster_result_free(reply);
    return ok;
}

static bool time_round_trips(struct bench *bench, double seconds, double *samples, size_t *count) {
    double end = now() + seconds;
    *count = 0;
    do {
        if (!time_round_trip(bench, &samples[(*count)++]))
            return false;
    } while (*count < MAX_ROUND_TRIPS && now() < end);
    return true;
}

static bool measure_latency(struct bench *bench) {
    double *samples = malloc(MAX_ROUND_TRIPS * sizeof *samples);
    if (!samples)
        return fail("out of memory");
    size_t count;
    bool ok = time_round_trips(bench, WARM_UP_SECONDS, samples, &count) &&
              time_round_trips(bench, MEASURE_SECONDS, samples, &count);
    if (ok) {
        bench->round_trip = quantile(samples, count, 0.5);
        bench->round_trip_p99 = quantile(samples, count, 0.99);
    }
    free(samples);
    return ok;
}

struct slot {
    muster_future *future;
    uint64_t sequence;
};

static bool start_echo(struct bench *bench, struct slot *slot) {
    slot->sequence = ++bench->sequence;
    struct payload payload = payload_of(slot->sequence);
    muster_message message = {.body = &payload, .body_size = sizeof payload};
    return succeeded(
        muster_call_async(bench->agent, bench->callee.name, "echo", &message, NULL, &slot->future));
}

static bool finish_echo(struct slot *slot) {
    const muster_message *reply;
    bool ok = !slot->future || (succeeded(muster_future_wait(slot->future, &reply)) &&
                                check_echo(reply, slot->sequence));
    muster_future_free(slot->future);
    slot->future = NULL;
    return ok;
}

/* Each answer, oldest first, makes room for one more call. */
static bool measure_rate(struct bench *bench, double seconds) {
    struct slot window[WINDOW] = {0};
    uint64_t first = bench->sequence;
    double start = now();
    bool ok = true;
    do {
        for (size_t i = 0; ok && i < WINDOW; i++)
            ok = finish_echo(&window[i]) && start_echo(bench, &window[i]);
    } while (ok && now() < start + seconds);

    for (size_t i = 0; i < WINDOW; i++) {
        if (ok)
            ok = finish_echo(&window[i]);
        else
            muster_future_free(window[i].future);
    }
    bench->calls_per_second = (double)(bench->sequence - first) / (now() - start);
    return ok;
}

/* Pushes. The body of each call is a stamp, and word i of the data holds the stamp plus i. */

static void place(muster_placement *placement, void *context) {
    struct bench *bench = context;
    if (placement->tensor_count == 1 && placement->tensors[0].size == PUSH_BYTES)
        placement->tensors[0].data = bench->words;
}

/* Checks the last word of every `stride` in the callee's own memory. */
static void check_words(muster_request *request, const struct bench *bench, size_t stride) {
    const muster_message *message = muster_request_message(request);
    uint64_t stamp = 0;
    if (message->body_size == sizeof stamp)
        memcpy(&stamp, message->body, sizeof stamp);
    for (size_t i = stride - 1; i < PUSH_WORDS; i += stride) {
        if (bench->words[i] != stamp + i) {
            muster_reply_error(request, 1, "word %zu differs from what was pushed", i);
            return;
        }
    }
}

static void push(muster_request *request, void *bench) {
    check_words(request, bench, STAMP_STRIDE);
}

static void verify(muster_request *request, void *bench) {
    check_words(request, bench, 1);
}

static bool time_push(struct bench *bench, double *seconds) {
    uint64_t stamp = mix(0, ++bench->sequence);
    for (size_t i = 0; i < PUSH_WORDS; i++)
        bench->words[i] = stamp + i;
    muster_tensor tensor = {.data = bench->words, .size = PUSH_BYTES};
    muster_message message = {
        .body = &stamp, .body_size = sizeof stamp, .tensors = &tensor, .tensor_count = 1};

    double start = now();
    muster_status status =
        muster_call(bench->agent, bench->callee.name, "push", &message, NULL, NULL);
    *seconds = now() - start;

    message.tensor_count = 0;
    return succeeded(status) &&
           succeeded(muster_call(bench->agent, bench->callee.name, "verify", &message, NULL, NULL));
}

static bool measure_push(struct bench *bench) {
    double samples[1 + PUSHES];
    for (size_t i = 0; i < 1 + PUSHES; i++)
        if (!time_push(bench, &samples[i]))
            return false;
    bench->push_seconds = quantile(samples + 1, PUSHES, 0.5);
    return true;
}

/* The run. */

static bool measure_all(struct bench *bench) {
    return succeeded(muster_worker_by_rank(bench->agent, 1, &bench->callee)) &&
           time_round_trip(bench, &bench->first_call) && measure_latency(bench) &&
           measure_rate(bench, WARM_UP_SECONDS) && measure_rate(bench, MEASURE_SECONDS) &&
           measure_push(bench);
}

static bool run(struct bench *bench, bool tuned) {
    muster_agent *agent = bench->agent;
    muster_handler_options small = {.mode = tuned ? MUSTER_INLINE : MUSTER_ORDINARY};
    muster_handler_options large = {.mode = small.mode, .place = place};
    if (!(bench->words = malloc(PUSH_BYTES)))
        return fail("out of memory");
    if (!succeeded(muster_register(agent, "echo", echo, NULL, &small)) ||
        !succeeded(muster_register(agent, "push", push, bench, &large)) ||
        !succeeded(muster_register(agent, "verify", verify, bench, NULL)) ||
        !succeeded(muster_join(agent)))
        return false;
    if (muster_world_size(agent) != 2)
        return fail("calls needs a job of two workers: muster run -n 2 -- muster-bench calls");

    bool caller = muster_rank(agent) == 0;
    if ((caller && !measure_all(bench)) || !succeeded(muster_shutdown(agent)))
        return false;

    muster_counters counters;
    muster_counters_read(agent, &counters);
    if (caller)
        printf("{\"transport\": \"%s\", \"tuned\": %s, \"rtt_us\": %.3f, \"rtt_p99_us\": %.3f, "
               "\"calls_per_s\": %.0f, \"push_GBps\": %.3f, \"first_call_us\": %.1f}\n",
               counters.pipes_shm ? "shm" : "tcp", tuned ? "true" : "false",
               bench->round_trip * 1e6, bench->round_trip_p99 * 1e6, bench->calls_per_second,
               PUSH_BYTES / bench->push_seconds / 1e9, bench->first_call * 1e6);
    return true;
}

int calls_main(int argc, char **argv) {
    bool tuned = false;
    const struct flag flags[MAX_FLAGS] = {
        {"tuned", "use inline handlers, and poll for 1 ms before sleeping", .present = &tuned},
    };
    flags_parse(argc, argv, flags);

    muster_options options = {.poll = MUSTER_SET(TUNED_POLL_SECONDS)};
    struct bench bench = {.agent = muster_agent_new(tuned ? &options : NULL)};
    bool ok = bench.agent ? run(&bench, tuned) : fail("%s", muster_last_error()->message);
    muster_agent_free(bench.agent);
    free(bench.words);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
