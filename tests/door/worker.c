/* The worker behind the door. It obeys its argument, or else each word of its standard input, says
 * on standard output what happens, and then stops. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <muster/muster.h>

#include "counter.schema.h"

enum {
    OUT_OF_RANGE = 11 /* as gRPC numbers it */
};

/* Only inline handlers touch these, and so one at a time. */
static muster_request *held[2048];
static size_t held_count;
static int64_t total;

static void echo(muster_request *request, void *context) {
    muster_reply(request, muster_request_message(request));
}

static void describe(muster_request *request, void *context) {
    char text[512];
    snprintf(text, sizeof text, "%s %s %s %g", muster_name(muster_request_agent(request)),
             muster_request_caller(request),
             muster_request_from_outside(request) ? "outside" : "inside",
             muster_request_time_left(request));
    muster_reply(request, &(muster_message){.body = text, .body_size = strlen(text)});
}

/* Calls the function that the body names, from inside the job. */
static void relay(muster_request *request, void *context) {
    muster_agent *agent = muster_request_agent(request);
    muster_message *result;
    if (muster_call(agent, muster_name(agent), muster_request_message(request)->body, NULL, NULL,
                    &result) != MUSTER_OK) {
        muster_reply_error(request, 0, "%s", muster_last_error()->message);
        return;
    }
    muster_reply(request, result);
    muster_result_free(result);
}

static void sum(muster_request *request, void *context) {
    const muster_tensor *input = muster_request_message(request)->tensors;
    double result = 0;
    for (int64_t i = 0; input->dtype == MUSTER_FLOAT32 && i < input->shape[0] * input->shape[1];
         i++)
        result += ((const float *)input->data)[i];
    muster_tensor output = {.data = &result, .size = sizeof result, .dtype = MUSTER_FLOAT64};
    muster_reply(request, &(muster_message){.tensors = &output, .tensor_count = 1});
}

static void fail(muster_request *request, void *context) {
    muster_reply_error(request, 1, "%s", (const char *)muster_request_message(request)->body);
}

static void on_cancel(muster_request *request, void *context) {
    printf("cancelled %s\n", muster_status_name(muster_request_cancelled(request)));
}

static void hold(muster_request *request, void *context) {
    muster_defer(request, on_cancel, NULL);
    held[held_count++] = request;
    puts("held");
}

static void release(muster_request *request, void *context) {
    for (; held_count; held_count--)
        echo(held[held_count - 1], NULL);
}

static void answer_total(Door__Total_Closure closure, void *request) {
    Door__Total output = DOOR__TOTAL__INIT;
    output.value = total;
    output.worker = (char *)muster_name(muster_request_agent(request));
    closure(&output, request);
}

static void serve_add(Door__Counter_Service *service, const Door__Amount *input,
                      Door__Total_Closure closure, void *request) {
    if (input->value < 0) {
        muster_reply_error(request, OUT_OF_RANGE, "the amount is negative");
        return;
    }
    total += input->value;
    answer_total(closure, request);
}

static void serve_reset(Door__Counter_Service *service, const Google__Protobuf__Empty *input,
                        Door__Total_Closure closure, void *request) {
    total = 0;
    answer_total(closure, request);
}

static muster_status prepare(muster_agent *agent) {
    static Door__Counter_Service counter = DOOR__COUNTER__INIT(serve_);
    static const struct {
        const char *name;
        muster_handler handler;
        muster_handler_mode mode;
    } functions[] = {
        {"echo", echo, MUSTER_ORDINARY},
        {"describe", describe, MUSTER_ORDINARY},
        {"muster.describe", describe, MUSTER_ORDINARY},
        {"relay", relay, MUSTER_ORDINARY},
        {"sum", sum, MUSTER_ORDINARY},
        {"fail", fail, MUSTER_ORDINARY},
        {"hold", hold, MUSTER_INLINE},
        {"release", release, MUSTER_INLINE},
    };
    muster_status status = muster_register_service(
        agent, &counter.base,
        &(muster_service_options){.schema = &counter_schema, .mode = MUSTER_INLINE});
    for (size_t i = 0; status == MUSTER_OK && i < sizeof functions / sizeof *functions; i++)
        status = muster_register(agent, functions[i].name, functions[i].handler, NULL,
                                 &(muster_handler_options){.mode = functions[i].mode});
    return status == MUSTER_OK ? muster_join(agent) : status;
}

static muster_status obey(muster_agent *agent, const char *command) {
    if (strcmp(command, "shutdown") == 0)
        return muster_shutdown(agent);
    if (strcmp(command, "leave") == 0)
        return muster_leave(agent);
    if (strcmp(command, "stop") == 0) {
        muster_shutdown_now(agent);
        return MUSTER_OK;
    }
    if (strcmp(command, "exit") == 0)
        _Exit(0);
    return muster_call(agent, muster_name(agent), command, NULL, NULL, NULL);
}

int main(int count, char **arguments) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    muster_agent *agent = muster_agent_new(NULL);
    if (!agent || prepare(agent) != MUSTER_OK) {
        printf("failed %s\n", muster_last_error()->message);
        muster_agent_free(agent);
        return 1;
    }
    printf("port %d of %s\n", muster_door_port(agent), muster_name(agent));
    if (count > 1)
        obey(agent, arguments[1]);
    for (char command[64]; count == 1 && scanf("%63s", command) == 1;)
        printf("%s %s\n", command,
               obey(agent, command) == MUSTER_OK ? "done" : muster_last_error()->message);
    muster_agent_free(agent);
    return 0;
}
