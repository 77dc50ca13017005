/* `muster-bench calls`: rank 0 measures calls to rank 1, which serves them while it waits in
 * shutdown. */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "commands.h"
#include "echo.h"
#include "flags.h"

struct settings {
    bool tuned;
    int measure;
    double seconds;
};

/* gRPC is never a fallback, and never falls back, so the environment tells whether it is in use. */
static const char *transport_name(const muster_counters *counters) {
    const char *chosen = getenv("MUSTER_TRANSPORT");
    const char *authority = getenv("MUSTER_TLS_AUTHORITY");
    if (counters->pipes_shm)
        return "shm";
    return (chosen && strcasecmp(chosen, "grpc") == 0) || (authority && *authority) ? "grpc"
                                                                                    : "tcp";
}

static bool run(struct echo *echo, const struct settings *settings) {
    if (muster_world_size(echo->agent) != 2)
        return fail("calls needs a job of two workers: muster run -n 2 -- muster-bench calls");

    struct figures figures = {.measure = (enum measure)settings->measure};
    bool caller = muster_rank(echo->agent) == 0;
    if ((caller && !echo_measure(echo, 1, settings->seconds, &figures)) ||
        !succeeded(muster_shutdown(echo->agent)))
        return false;

    if (caller) {
        muster_counters counters;
        muster_counters_read(echo->agent, &counters);
        char fields[64];
        snprintf(fields, sizeof fields, "\"transport\": \"%s\", \"tuned\": %s, ",
                 transport_name(&counters), settings->tuned ? "true" : "false");
        figures_print(&figures, fields);
    }
    return true;
}

int calls_main(int argc, char **argv) {
    struct settings settings = {.measure = MEASURE_HEADLINE, .seconds = 1};
    const struct flag flags[MAX_FLAGS] = {
        {"tuned", TUNED_HELP, .present = &settings.tuned},
        {"measure", "round trip, call rate and 64 MiB push; round trip alone; or 64 B to 256 MiB",
         .choice = &settings.measure, .choices = measure_names},
        {"seconds", "how long each figure, or the whole sweep, is measured (1)",
         .seconds = &settings.seconds},
    };
    flags_parse(argc, argv, flags);

    struct echo echo;
    bool ok = echo_open(&echo, settings.tuned) && run(&echo, &settings);
    echo_close(&echo);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
