/* `muster-bench callers`: every other worker calls rank 0, one call at a time and all at once.
 * Their figures travel through the store. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "echo.h"
#include "flags.h"
#include "statistics.h"

#define FIGURES_PREFIX "figures/"

static bool call_and_publish(struct echo *echo, double seconds) {
    struct figures figures = {.measure = MEASURE_LATENCY};
    char key[32];
    snprintf(key, sizeof key, FIGURES_PREFIX "%d", muster_rank(echo->agent));
    return echo_measure(echo, 0, seconds, &figures) &&
           succeeded(
               muster_store_set(muster_agent_store(echo->agent), key, &figures, sizeof figures));
}

/* The rate is all calls over the server's own time. Adding up the callers' rates would overstate
 * it, since they do not start and end together. */
static bool summarise(const muster_entry *entries, size_t count, double seconds) {
    double *medians = malloc(count * sizeof *medians);
    if (!medians)
        return fail("out of memory");
    double calls = 0, fewest = INFINITY, worst_p99 = 0;
    for (size_t i = 0; i < count; i++) {
        struct figures figures;
        memcpy(&figures, entries[i].value, sizeof figures);
        medians[i] = figures.round_trip;
        calls += (double)figures.calls;
        if ((double)figures.calls < fewest)
            fewest = (double)figures.calls;
        if (figures.round_trip_p99 > worst_p99)
            worst_p99 = figures.round_trip_p99;
    }
    printf("{\"callers\": %zu, \"calls_per_s\": %.0f, \"rtt_us\": %.3f, \"rtt_p99_us\": %.3f, "
           "\"least_share\": %.3f}\n",
           count, calls / seconds, quantile(medians, count, 0.5) * 1e6, worst_p99 * 1e6,
           fewest * (double)count / calls);
    free(medians);
    return true;
}

static bool report(muster_agent *agent, double seconds) {
    muster_entry *entries;
    size_t count;
    if (!succeeded(muster_store_list(muster_agent_store(agent), FIGURES_PREFIX, &entries, &count)))
        return false;
    bool whole = count > 0 && count == (size_t)muster_world_size(agent) - 1;
    for (size_t i = 0; i < count; i++)
        whole &= entries[i].size == sizeof(struct figures);
    bool ok = whole ? summarise(entries, count, seconds)
                    : fail("the store does not hold the figures of every caller");
    muster_entries_free(entries);
    return ok;
}

static bool run(struct echo *echo, double seconds) {
    muster_agent *agent = echo->agent;
    if (muster_world_size(agent) < 2)
        return fail("callers needs a server and callers: muster run -n 65 -- muster-bench callers");
    bool server = muster_rank(agent) == 0;
    double start = now();
    return (server || call_and_publish(echo, seconds)) &&
           succeeded(muster_barrier(agent, "called", NULL)) &&
           (!server || report(agent, now() - start)) && succeeded(muster_shutdown(agent));
}

int callers_main(int argc, char **argv) {
    bool tuned = false;
    double seconds = 1;
    const struct flag flags[MAX_FLAGS] = {
        {"tuned", TUNED_HELP, .present = &tuned},
        {"seconds", "how long each worker calls (1)", .seconds = &seconds},
    };
    flags_parse(argc, argv, flags);

    struct echo echo;
    bool ok = echo_open(&echo, tuned) && run(&echo, seconds);
    echo_close(&echo);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
