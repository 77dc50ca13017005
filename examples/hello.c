/* Each worker asks the next for a greeting. Run it alone, or with `muster run -n 2 -- hello`. */
#include <stdio.h>
#include <string.h>

#include <muster/muster.h>

static void greet(muster_request *request, void *context) {
    char text[300];
    snprintf(text, sizeof text, "hello %s, this is %s", muster_request_caller(request),
             muster_name(muster_request_agent(request)));
    muster_reply(request, &(muster_message){.body = text, .body_size = strlen(text)});
}

int main(void) {
    muster_agent *agent = muster_agent_new(NULL); /* options come from the environment */
    muster_worker next;
    muster_message *reply = NULL;

    bool failed =
        !agent || muster_register(agent, "greet", greet, NULL, NULL) || muster_join(agent) ||
        muster_worker_by_rank(agent, (muster_rank(agent) + 1) % muster_world_size(agent), &next) ||
        muster_call(agent, next.name, "greet", NULL, NULL, &reply) || muster_shutdown(agent);
    if (failed)
        fprintf(stderr, "hello: %s\n", muster_last_error()->message);
    else
        puts(reply->body);

    muster_result_free(reply);
    muster_agent_free(agent);
    return failed;
}
