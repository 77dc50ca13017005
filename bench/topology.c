/* `muster-bench topology`: every worker calls the targets that a shape gives it, and rank 0 reports
 * what that cost the job. The tallies travel through the store, so they open no pipe. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <muster/store.h>

#include "commands.h"
#include "flags.h"
#include "hold.h"
#include "question.h"
#include "statistics.h"

#define WINDOW 32 /* calls that a worker has in flight */
#define TALLY_PREFIX "tally/"
#define NO_HOLD (-1.0)

enum shape {
    NONE,
    RING,
    STAR,
    TREE,
    RANDOM,
    DENSE
};
static const char *const shape_names[] = {"none", "ring", "star", "tree", "random", "dense", NULL};

struct settings {
    int shape;
    int rounds;
    int degree;
    int seed;
    int bytes;
    double hold;
};

struct query {
    uint32_t caller;
    uint32_t round;
};

struct call {
    muster_future *future;
    int callee;
    uint64_t expected;
};

/* What one worker has done, once all have finished calling. */
struct tally {
    uint64_t calls;
    uint64_t pipes;
    uint64_t pipes_peak;
    uint64_t evictions;
    uint64_t store_operations;
};

struct totals {
    struct tally sum;
    uint64_t pipes_peak;
    uint64_t store_operations_peak;
};

static uint64_t answer_to(struct query query, int callee) {
    return mix(mix(query.caller, (uint64_t)callee), query.round);
}

/* Describes the bulk data that goes with every call, if any does. */
static struct question load_of(size_t size) {
    return question_make(0, size, true);
}

static void answer(muster_request *request, void *context) {
    const muster_message *message = muster_request_message(request);
    struct query query;
    if (message->body_size != sizeof query) {
        muster_reply_error(request, 1, "a query has %zu bytes", sizeof query);
        return;
    }
    if (message->tensor_count) {
        struct question load = load_of(message->tensors[0].size);
        if (!bulk_matches(&load, 0, message->tensors[0].data, load.bulk_size)) {
            muster_reply_error(request, 1, "the data differs from what was sent");
            return;
        }
    }
    memcpy(&query, message->body, sizeof query);
    uint64_t value = answer_to(query, muster_rank(muster_request_agent(request)));
    muster_reply(request, &(muster_message){.body = &value, .body_size = sizeof value});
}

/* Lists whom `rank` calls, never itself, and returns how many. Each worker starts from its own
 * successor, so that they do not all descend on the same one at once. */
static int choose_targets(const struct settings *settings, int rank, int workers, int *targets) {
    uint64_t stream = mix((uint64_t)settings->seed, (uint64_t)rank);
    int count = 0;
    for (int distance = 1; distance < workers; distance++) {
        int other = (rank + distance) % workers;
        bool chosen = false;
        switch ((enum shape)settings->shape) {
        case NONE:
            break;
        case RING:
            chosen = distance == 1;
            break;
        case STAR:
            chosen = other == 0;
            break;
        case TREE:
            chosen = rank > 0 && other == (rank - 1) / 2;
            break;
        case RANDOM: /* the chance is those still wanted over those still to come */
            chosen = mix(stream, (uint64_t)distance) % (uint64_t)(workers - distance) <
                     (uint64_t)(settings->degree - count);
            break;
        case DENSE:
            chosen = true;
            break;
        }
        if (chosen)
            targets[count++] = other;
    }
    return count;
}

static bool start_call(muster_agent *agent, struct call *call, int callee, int round,
                       const muster_tensor *load) {
    struct query query = {(uint32_t)muster_rank(agent), (uint32_t)round};
    muster_message message = {.body = &query,
                              .body_size = sizeof query,
                              .tensors = load,
                              .tensor_count = load->size ? 1 : 0};
    muster_worker worker;
    call->callee = callee;
    call->expected = answer_to(query, callee);
    return succeeded(muster_worker_by_rank(agent, callee, &worker)) &&
           succeeded(
               muster_call_async(agent, worker.name, "answer", &message, NULL, &call->future));
}

static bool finish_call(struct call *call, uint64_t *answered) {
    if (!call->future)
        return true;
    const muster_message *reply;
    bool ok = succeeded(muster_future_wait(call->future, &reply));
    if (ok && (reply->body_size != sizeof call->expected ||
               memcmp(reply->body, &call->expected, sizeof call->expected) != 0))
        ok = fail("rank %d gave a wrong answer", call->callee);
    muster_future_free(call->future);
    call->future = NULL;
    *answered += ok;
    return ok;
}

static bool call_targets(muster_agent *agent, const struct settings *settings, uint64_t *answered) {
    int workers = muster_world_size(agent);
    int *targets = malloc((size_t)workers * sizeof *targets);
    struct question question = load_of((size_t)settings->bytes);
    muster_tensor load = {.data = malloc(question.bulk_size + 1), .size = question.bulk_size};
    if (!targets || !load.data) {
        free(targets);
        free(load.data);
        return fail("out of memory");
    }
    bulk_write(&question, load.data);
    int count = choose_targets(settings, muster_rank(agent), workers, targets);

    struct call window[WINDOW] = {0};
    bool ok = true;
    for (int round = 0; ok && round < settings->rounds; round++) {
        for (int i = 0; ok && i < count; i++)
            ok = finish_call(&window[i % WINDOW], answered) &&
                 start_call(agent, &window[i % WINDOW], targets[i], round, &load);
        for (int i = 0; ok && i < WINDOW; i++)
            ok = finish_call(&window[i], answered);
    }

    for (int i = 0; i < WINDOW; i++)
        muster_future_free(window[i].future);
    free(targets);
    free(load.data);
    return ok;
}

static bool publish_tally(muster_agent *agent, uint64_t calls) {
    muster_counters counters;
    muster_counters_read(agent, &counters);
    struct tally tally = {.calls = calls,
                          .pipes = counters.pipes_dialled,
                          .pipes_peak = counters.pipes_peak,
                          .evictions = counters.pipes_evicted,
                          .store_operations = counters.store_operations};
    char key[32];
    snprintf(key, sizeof key, TALLY_PREFIX "%d", muster_rank(agent));
    return succeeded(muster_store_set(muster_agent_store(agent), key, &tally, sizeof tally));
}

static void add_tally(struct totals *totals, const struct tally *tally) {
    totals->sum.calls += tally->calls;
    totals->sum.pipes += tally->pipes;
    totals->sum.evictions += tally->evictions;
    totals->sum.store_operations += tally->store_operations;
    if (tally->pipes_peak > totals->pipes_peak)
        totals->pipes_peak = tally->pipes_peak;
    if (tally->store_operations > totals->store_operations_peak)
        totals->store_operations_peak = tally->store_operations;
}

static bool gather_tallies(muster_agent *agent, struct totals *totals) {
    muster_entry *entries;
    size_t count, found = 0;
    if (!succeeded(muster_store_list(muster_agent_store(agent), TALLY_PREFIX, &entries, &count)))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct tally tally;
        if (entries[i].size == sizeof tally) {
            memcpy(&tally, entries[i].value, sizeof tally);
            add_tally(totals, &tally);
            found++;
        }
    }
    muster_entries_free(entries);
    return found == (size_t)muster_world_size(agent) ||
           fail("the store holds %zu tallies for %d workers", found, muster_world_size(agent));
}

/* What one step of the run cost this worker. */
struct cost {
    double seconds;
    uint64_t store_operations;
};

static bool measure(muster_status (*step)(muster_agent *), muster_agent *agent, struct cost *cost) {
    muster_counters before, after;
    muster_counters_read(agent, &before);
    double start = now();
    muster_status status = step(agent);
    cost->seconds = now() - start;
    muster_counters_read(agent, &after);
    cost->store_operations = after.store_operations - before.store_operations;
    return succeeded(status);
}

static bool run(muster_agent *agent, const struct settings *settings) {
    /* An inline handler needs no thread of its own, which counts when workers number thousands. */
    muster_handler_options options = {.mode = MUSTER_INLINE};
    struct cost join, shutdown;
    if (!succeeded(muster_register(agent, "answer", answer, NULL, &options)) ||
        !measure(muster_join, agent, &join))
        return false;
    int workers = muster_world_size(agent);
    bool reporter = muster_rank(agent) == 0;
    if (workers == 0)
        return fail("topology needs a job of fixed size, not an elastic one");

    /* The counters are final only after the barrier: until then, others may still dial or evict. */
    double start = now();
    uint64_t calls = 0;
    if (!call_targets(agent, settings, &calls) || !succeeded(muster_barrier(agent, "called", NULL)))
        return false;
    double call_seconds = now() - start;

    struct totals totals = {0};
    if (!publish_tally(agent, calls) || !succeeded(muster_barrier(agent, "tallied", NULL)) ||
        (reporter && !gather_tallies(agent, &totals)))
        return false;

    if (settings->hold != NO_HOLD)
        hold(settings->hold, reporter);

    if (!measure(muster_shutdown, agent, &shutdown))
        return false;
    if (reporter)
        printf("{\"shape\": \"%s\", \"workers\": %d, \"rounds\": %d, \"calls\": %" PRIu64
               ", \"pipes\": %" PRIu64 ", \"pipes_peak\": %" PRIu64 ", \"evictions\": %" PRIu64
               ", \"join_s\": %.6f, \"call_s\": %.6f, \"shutdown_s\": %.6f"
               ", \"store_operations\": %.3f, \"store_operations_peak\": %" PRIu64
               ", \"join_store_operations\": %" PRIu64 ", \"shutdown_store_operations\": %" PRIu64
               "}\n",
               shape_names[settings->shape], workers, settings->rounds, totals.sum.calls,
               totals.sum.pipes, totals.pipes_peak, totals.sum.evictions, join.seconds,
               call_seconds, shutdown.seconds, (double)totals.sum.store_operations / workers,
               totals.store_operations_peak, join.store_operations, shutdown.store_operations);
    return true;
}

int topology_main(int argc, char **argv) {
    struct settings settings = {.rounds = 1, .degree = 4, .seed = 1, .hold = NO_HOLD};
    const struct flag flags[MAX_FLAGS] = {
        {"shape", "whom a worker calls: nobody, its successor, rank 0, its parent, some, or all",
         .choice = &settings.shape, .choices = shape_names, .required = true},
        {"rounds", "how often it calls each of them (1)", .number = &settings.rounds, .least = 1},
        {"hold",
         "print \"holding\" when all have finished calling, and idle this long or until SIGUSR1",
         .seconds = &settings.hold},
        {"degree", "how many others it calls in a random shape (4, or all if there are fewer)",
         .number = &settings.degree},
        {"seed", "picks those others (1)", .number = &settings.seed},
        {"bytes", "the size of a tensor that goes with each call (0)", .number = &settings.bytes},
    };
    flags_parse(argc, argv, flags);

    muster_agent *agent = muster_agent_new(NULL);
    bool ok = agent ? run(agent, &settings) : fail("%s", muster_last_error()->message);
    muster_agent_free(agent);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
