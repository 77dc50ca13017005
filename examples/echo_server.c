/* A worker that serves "echo" until SIGINT or SIGTERM.
 *
 * Muster installs no signal handler. The main thread waits for the signal while another joins, so
 * that a signal also ends a join that is still waiting for the rest of the job. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <muster/muster.h>

enum phase {
    JOINING,
    SERVING,
    FAILED,
    INTERRUPTED
};
static _Atomic enum phase phase = JOINING;

/* Only the first to end the join counts: its result, or the signal. */
static bool end_join(enum phase next) {
    enum phase expected = JOINING;
    return atomic_compare_exchange_strong(&phase, &expected, next);
}

static void echo(muster_request *request, void *context) {
    muster_reply(request, muster_request_message(request));
}

static void *join(void *agent) {
    if (muster_join(agent) == MUSTER_OK) {
        if (end_join(SERVING))
            printf("%s is serving \"echo\" in job \"%s\"\n", muster_name(agent), muster_job(agent));
    } else if (end_join(FAILED)) {
        fprintf(stderr, "echo_server: %s\n", muster_last_error()->message);
        kill(getpid(), SIGTERM); /* wakes the main thread */
    }
    return NULL;
}

int main(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);

    /* Blocked before any thread starts, so that all inherit the mask. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);

    /* Without a limit, a worker that hosts the store would stay until the others had gone. */
    muster_agent *agent = muster_agent_new(&(muster_options){.shutdown_timeout = 0.5});
    if (!agent || muster_register(agent, "echo", echo, NULL, NULL) != MUSTER_OK) {
        fprintf(stderr, "echo_server: %s\n", muster_last_error()->message);
        muster_agent_free(agent);
        return 1;
    }

    pthread_t joiner;
    int error = pthread_create(&joiner, NULL, join, agent);
    if (error) {
        fprintf(stderr, "echo_server: cannot start a thread: %s\n", strerror(error));
        muster_agent_free(agent);
        return 1;
    }

    int received;
    sigwait(&signals, &received);

    /* Leaving, unlike shutting down, does not wait for workers that got no signal. */
    if (end_join(INTERRUPTED))
        muster_shutdown_now(agent);
    else if (phase == SERVING && muster_leave(agent) != MUSTER_OK)
        fprintf(stderr, "echo_server: stopping anyway: %s\n", muster_last_error()->message);

    pthread_join(joiner, NULL);
    muster_agent_free(agent);
    return phase == FAILED;
}
