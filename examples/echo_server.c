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

#define DRAIN_SECONDS 2

static atomic_bool stopping;
static bool failed;

static void echo(muster_request *request, void *context) {
    muster_reply(request, muster_request_message(request));
}

static void *join(void *agent) {
    if (muster_join(agent) == MUSTER_OK) {
        printf("%s is serving \"echo\" in job \"%s\"\n", muster_name(agent), muster_job(agent));
        if (muster_door_port(agent))
            printf("%s has its front door on port %d\n", muster_name(agent),
                   muster_door_port(agent));
    } else if (!stopping) {
        failed = true;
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

    muster_agent *agent = muster_agent_new(&(muster_options){.shutdown_timeout = DRAIN_SECONDS});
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

    /* muster_shutdown() would wait for workers that got no signal. Leaving finishes the calls in
     * progress, and keeps a store that is hosted here for the others until the time is up. It fails
     * at once if the join is still waiting. */
    stopping = true;
    if (muster_leave(agent) != MUSTER_OK)
        muster_shutdown_now(agent);
    pthread_join(joiner, NULL);
    muster_agent_free(agent);
    return failed;
}
