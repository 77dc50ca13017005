/* Each worker serves demo.Greeter, and has the next one greet the name in its first argument. Run
 * it alone, or with `muster run -n 2 -- greeter Ada`. */
#include <stdio.h>

#include <muster/muster.h>
#include <muster/service.h>

#include "greeter.schema.h"

enum {
    INVALID_ARGUMENT = 3 /* as gRPC numbers it */
};

static void serve_greet(Demo__Greeter_Service *service, const Demo__GreetRequest *input,
                        Demo__GreetReply_Closure closure, void *request) {
    if (!*input->name) {
        muster_reply_error(request, INVALID_ARGUMENT, "the name is empty");
        return;
    }
    char text[300];
    snprintf(text, sizeof text, "hello %s, this is %s", input->name,
             muster_name(muster_request_agent(request)));
    Demo__GreetReply output = DEMO__GREET_REPLY__INIT;
    output.text = text;
    closure(&output, request);
}

static void print_reply(const Demo__GreetReply *output, void *failed) {
    if (output)
        puts(output->text);
    else
        *(bool *)failed = true;
}

static bool ask(muster_agent *agent, const char *worker, char *name) {
    muster_stub stub = muster_stub_for(agent, worker, &demo__greeter__descriptor);
    Demo__GreetRequest input = DEMO__GREET_REQUEST__INIT;
    input.name = name;
    bool failed = false;
    demo__greeter__greet(&stub.base, &input, print_reply, &failed);
    return failed;
}

int main(int count, char **arguments) {
    Demo__Greeter_Service greeter = DEMO__GREETER__INIT(serve_);
    muster_service_options options = {.schema = &greeter_schema};
    muster_agent *agent = muster_agent_new(NULL);
    muster_worker next;

    bool failed =
        !agent || muster_register_service(agent, &greeter.base, &options) || muster_join(agent) ||
        muster_worker_by_rank(agent, (muster_rank(agent) + 1) % muster_world_size(agent), &next) ||
        ask(agent, next.name, count > 1 ? arguments[1] : "world") || muster_shutdown(agent);
    if (failed)
        fprintf(stderr, "greeter: %s\n", muster_last_error()->message);

    muster_agent_free(agent);
    return failed;
}
