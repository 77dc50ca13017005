/* A worker with awkward habits, for the command's tests.
 *
 *   echo  replies with the request    call  calls "echo" on the worker that the body names
 *   fail  fails with hostile text     park  never answers
 *   quit  lets the main thread go on to the shutdown */
#include <semaphore.h>
#include <stdio.h>

#include <muster/muster.h>

static sem_t quitting;

static void echo(muster_request *request, void *context) {
    muster_reply(request, muster_request_message(request));
}

static void call(muster_request *request, void *context) {
    if (muster_call(context, muster_request_message(request)->body, "echo", NULL, NULL, NULL))
        muster_reply_error(request, 1, "%s", muster_last_error()->message);
}

static void fail(muster_request *request, void *context) {
    muster_reply_error(request, 7, "\"\033[2J\xff\xc2\x9b\n");
}

static void drop(muster_request *request, void *context) {
    muster_reply(request, NULL);
}

static void park(muster_request *request, void *context) {
    muster_defer(request, drop, NULL);
}

static void quit(muster_request *request, void *context) {
    sem_post(&quitting);
}

int main(void) {
    sem_init(&quitting, 0, 0);
    muster_agent *agent = muster_agent_new(NULL);
    muster_register(agent, "echo", echo, NULL, NULL);
    muster_register(agent, "call", call, agent, NULL);
    muster_register(agent, "fail", fail, NULL, NULL);
    muster_register(agent, "park", park, NULL, NULL);
    muster_register(agent, "quit", quit, NULL, NULL);
    muster_status status = agent ? muster_join(agent) : MUSTER_INVALID;
    if (status == MUSTER_OK) {
        printf("rank %d has joined\n", muster_rank(agent));
        fflush(stdout);
        while (sem_wait(&quitting)) {
        }
        status = muster_shutdown(agent);
    }
    if (status != MUSTER_OK)
        fprintf(stderr, "%s\n", muster_last_error()->message);
    muster_agent_free(agent);
    return status != MUSTER_OK;
}
