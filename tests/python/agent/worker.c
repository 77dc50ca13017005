/* A C worker in a job of Python workers. */
#include <stdio.h>
#include <string.h>

#include <muster/muster.h>

/* Replies with the result, or passes the failure on. */
static void conclude(muster_request *request, muster_status status, muster_message *result) {
    const muster_error *error = muster_last_error();
    if (status == MUSTER_OK)
        muster_reply(request, result);
    else
        muster_reply_error(request, error->code, "%s: %s", muster_status_name(status),
                           error->detail);
    muster_result_free(result);
}

static void echo(muster_request *request, void *context) {
    muster_reply(request, muster_request_message(request));
}

/* Says how the first tensor looks from C. */
static void describe(muster_request *request, void *context) {
    const muster_tensor *tensor = muster_request_message(request)->tensors;
    char text[256];
    int size =
        snprintf(text, sizeof text, "code %u, %u bits, %zu bytes, shape",
                 MUSTER_DTYPE_CODE(tensor->dtype), MUSTER_DTYPE_BITS(tensor->dtype), tensor->size);
    for (int i = 0; i < tensor->dimensions; i++)
        size += snprintf(text + size, sizeof text - size, " %d", (int)tensor->shape[i]);
    muster_reply(request, &(muster_message){.body = text, .body_size = size});
}

/* Calls the caller's function of the name in the body, with tensors of its own. */
static void call_back(muster_request *request, void *context) {
    float matrix[] = {1, 2, 3, 4, 5, 6};
    int32_t row[] = {7, 8};
    muster_tensor tensors[] = {
        {.data = matrix, sizeof matrix, (int64_t[]){2, 3}, 2, MUSTER_FLOAT32},
        {.data = row, sizeof row, .dtype = MUSTER_INT32},
        {.data = "raw", 3},
    };
    muster_message *result;
    muster_status status =
        muster_call(muster_request_agent(request), muster_request_caller(request),
                    muster_request_message(request)->body,
                    &(muster_message){.body = "from C", .body_size = 6, tensors, 3}, NULL, &result);
    conclude(request, status, result);
}

/* Fetches the object of the reference in the body. */
static void fetch(muster_request *request, void *context) {
    muster_reference *reference;
    muster_message *result = NULL;
    muster_status status = muster_reference_import(
        muster_request_agent(request), muster_request_message(request)->body, 0, &reference);
    if (status == MUSTER_OK)
        status = muster_reference_fetch(reference, NULL, &result);
    conclude(request, status, result);
    muster_reference_free(reference);
}

/* Adds its tensor to the caller's, in a group of the two. */
static void all_reduce(muster_request *request, void *context) {
    muster_agent *agent = muster_request_agent(request);
    const muster_tensor *tensor = muster_request_message(request)->tensors;
    const char *workers[] = {muster_request_caller(request), muster_name(agent)};
    muster_group *group;
    muster_status status = muster_group_new(
        agent, "mixed", &(muster_group_options){.workers = workers, .worker_count = 2}, &group);
    if (status == MUSTER_OK)
        status = muster_all_reduce(group, tensor, tensor, MUSTER_SUM, NULL);
    conclude(request, status, NULL);
    muster_group_free(group);
}

int main(void) {
    muster_agent *agent = muster_agent_new(NULL);
    bool failed = !agent || muster_register(agent, "echo", echo, NULL, NULL) ||
                  muster_register(agent, "describe", describe, NULL, NULL) ||
                  muster_register(agent, "call_back", call_back, NULL, NULL) ||
                  muster_register(agent, "fetch", fetch, NULL, NULL) ||
                  muster_register(agent, "all_reduce", all_reduce, NULL, NULL) ||
                  muster_join(agent) || muster_shutdown(agent);
    if (failed)
        fprintf(stderr, "%s\n", muster_last_error()->message);
    muster_agent_free(agent);
    return failed;
}
