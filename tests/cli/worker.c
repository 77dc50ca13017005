/* A worker that joins and shuts down. Given a rank and a status, that rank exits with the status
 * after joining (or raises the signal, if it is negative), and the others fail because of it. Given
 * "await", it waits for SIGUSR1 after joining. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <muster/muster.h>

static void die(int status) {
    if (status < 0)
        raise(-status);
    _exit(status);
}

static void await_signal(const muster_agent *agent) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    fprintf(stderr, "%s waits\n", muster_name(agent));
    int received;
    sigwait(&signals, &received);
}

int main(int argc, char **argv) {
    muster_agent *agent = muster_agent_new(NULL);
    bool failed = !agent || muster_join(agent);
    if (!failed && argc == 2)
        await_signal(agent);
    if (!failed && argc == 3 && muster_rank(agent) == strtol(argv[1], NULL, 10))
        die((int)strtol(argv[2], NULL, 10));
    failed = failed || muster_barrier(agent, "all", NULL) || muster_shutdown(agent);
    if (failed)
        fprintf(stderr, "%s\n", muster_last_error()->message);
    else
        printf("%s of %d\n", muster_name(agent), muster_world_size(agent));
    muster_agent_free(agent);
    return failed;
}
