/* `muster-bench sessions`: many agents in one process join a job, so that a store can be given more
 * sessions than a host could run workers. The store assigns their ranks. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "flags.h"
#include "hold.h"
#include "statistics.h"

#define STACK_SIZE ((size_t)256 << 10)

struct session {
    muster_agent *agent;
    pthread_t thread; /* join blocks until the whole job has arrived */
    bool joined;
};

static void *join(void *argument) {
    struct session *session = argument;
    session->joined = succeeded(muster_join(session->agent));
    return NULL;
}

static bool make_agents(struct session *sessions, int count) {
    /* The launcher's variables give a rank to the process, not to each of its agents. */
    unsetenv("MUSTER_RANK");
    for (int i = 0; i < count; i++)
        if (!(sessions[i].agent = muster_agent_new(NULL)))
            return fail("%s", muster_last_error()->message);
    return true;
}

static bool join_all(struct session *sessions, int count) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int started = 0;
    bool ok = true;
    while (ok && started < count) {
        struct session *session = &sessions[started];
        int error = pthread_create(&session->thread, &attributes, join, session);
        ok = !error || fail("cannot start thread %d: %s", started + 1, strerror(error));
        started += ok;
    }
    pthread_attr_destroy(&attributes);

    for (int i = 0; i < started; i++) {
        if (!ok)
            muster_shutdown_now(sessions[i].agent);
        pthread_join(sessions[i].thread, NULL);
        ok &= sessions[i].joined;
    }
    return ok;
}

static bool run(struct session *sessions, int count, double hold_seconds) {
    if (!make_agents(sessions, count))
        return false;
    double start = now();
    if (!join_all(sessions, count))
        return false;
    double seconds = now() - start;

    long long rank_sum = 0;
    for (int i = 0; i < count; i++)
        rank_sum += muster_rank(sessions[i].agent);
    if (hold_seconds > 0)
        hold(hold_seconds, true);
    printf("{\"agents\": %d, \"rank_sum\": %lld, \"join_s\": %.6f}\n", count, rank_sum, seconds);
    return true;
}

int sessions_main(int argc, char **argv) {
    int count = 0;
    double hold_seconds = 0;
    const struct flag flags[MAX_FLAGS] = {
        {"agents", "how many join from this process; MUSTER_WORLD_SIZE counts those of all",
         .number = &count, .least = 1, .required = true},
        {"hold", "print \"holding\" when they have joined, and idle this long or until SIGUSR1",
         .seconds = &hold_seconds},
    };
    flags_parse(argc, argv, flags);

    struct session *sessions = calloc((size_t)count, sizeof *sessions);
    bool ok = sessions ? run(sessions, count, hold_seconds) : fail("out of memory");
    for (int i = 0; sessions && i < count; i++)
        muster_agent_free(sessions[i].agent);
    free(sessions);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
