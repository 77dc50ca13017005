/* The methods that call a function: muster.v1.Worker/Call, and any path that names one. Either
 * becomes an ordinary call of this worker's, even to itself, and so has a call's deadline,
 * cancellation and hold on shutdown. Its callback runs on a handler thread. */
#include <stdlib.h>

#include "muster/v1/worker.pb-c.h"
#include "rpc/door/visit.h"

/* Protobuf's limit, less room for the description of the most tensors. */
#define MAX_REPLY ((size_t)INT_MAX - ((size_t)64 << 20))

static size_t payload_size(const muster_message *message) {
    size_t size = message->body_size;
    for (size_t i = 0; i < message->tensor_count; i++)
        size += message->tensors[i].size;
    return size;
}

static mu_grpc_bytes copy_body(const muster_message *message) {
    mu_grpc_bytes copy = {malloc(message->body_size + 1), message->body_size};
    if (copy.data)
        memcpy(copy.data, message->body, copy.size);
    return copy;
}

static mu_grpc_bytes pack_reply(const muster_message *message) {
    size_t count = message->tensor_count;
    Muster__V1__CallReply reply = MUSTER__V1__CALL_REPLY__INIT;
    reply.body = (ProtobufCBinaryData){message->body_size, (uint8_t *)message->body};
    reply.n_tensors = count;
    reply.tensors = calloc(count + 1, sizeof(void *) + sizeof(Muster__V1__Tensor));
    if (!reply.tensors)
        return (mu_grpc_bytes){0};
    Muster__V1__Tensor *to = (void *)(reply.tensors + count);
    for (size_t i = 0; i < count; i++, to++) {
        const muster_tensor *from = &message->tensors[i];
        muster__v1__tensor__init(to);
        to->data = (ProtobufCBinaryData){from->size, from->data};
        to->dtype = (Muster__V1__DataType)from->dtype;
        to->n_shape = (size_t)from->dimensions;
        to->shape = (int64_t *)from->shape;
        reply.tensors[i] = to;
    }
    mu_grpc_bytes packed = mu_door_pack(&reply.base);
    free(reply.tensors);
    return packed;
}

static void on_completed(muster_future *future, void *context) {
    static const muster_error too_large = {.status = MUSTER_TOO_LARGE,
                                           .delivery = MUSTER_MAY_HAVE_RUN,
                                           .message = "the reply is too large for protobuf"};
    mu_visit *visit = context;
    mu_door *door = visit->door;
    const muster_message *result;
    const muster_error *error = NULL;
    mu_grpc_bytes reply = {0};
    if (muster_future_wait(future, &result) != MUSTER_OK)
        error = muster_last_error();
    else if (payload_size(result) > MAX_REPLY)
        error = &too_large;
    else
        reply = visit->method == &mu_method_call ? pack_reply(result) : copy_body(result);

    uv_mutex_lock(&door->lock);
    visit->future = NULL;
    if (error)
        mu_visit_fail(visit, error);
    else
        mu_visit_reply(visit, reply);
    uv_mutex_unlock(&door->lock);
    muster_future_free(future);
}

/* The message is lent from the visit's request. */
static void forward(mu_visit *visit, const char *worker, const char *function,
                    const muster_message *message) {
    muster_agent *agent = visit->door->agent;
    if (visit->door->closing) {
        mu_visit_fail(visit,
                      &(muster_error){.status = MUSTER_SHUT_DOWN,
                                      .message = "the worker has shut down or is leaving its job"});
        return;
    }
    if (!worker || !*worker)
        worker = visit->headers.worker;
    if (!worker || !*worker)
        worker = muster_name(agent);
    muster_call_options options = {.callback = on_completed, .callback_context = visit};
    if (visit->deadline != MU_NEVER) {
        mu_time left = visit->deadline - mu_clock();
        options.timeout = mu_time_seconds(left > MU_MICROSECOND ? left : MU_MICROSECOND);
    }
    mu_visit_owe(visit);
    if (mu_agent_call_from_outside(agent, worker, function, message, &options, &visit->future))
        mu_visit_fail(visit, muster_last_error());
}

static void on_call(mu_visit *visit) {
    const Muster__V1__CallRequest *request =
        mu_visit_unpack(visit, &muster__v1__call_request__descriptor);
    if (!request)
        return;
    muster_tensor *tensors = calloc(request->n_tensors + 1, sizeof *tensors);
    if (!tensors) {
        mu_visit_refuse(visit, MU_GRPC_RESOURCE_EXHAUSTED, "the worker is out of memory");
        return;
    }
    for (size_t i = 0; i < request->n_tensors; i++) {
        const Muster__V1__Tensor *from = request->tensors[i];
        tensors[i] = (muster_tensor){.data = from->data.data,
                                     .size = from->data.len,
                                     .shape = from->shape,
                                     .dimensions = (int)from->n_shape,
                                     .dtype = (muster_dtype)from->dtype};
    }
    forward(visit, request->worker, request->function,
            &(muster_message){.body = request->body.data,
                              .body_size = request->body.len,
                              .tensors = tensors,
                              .tensor_count = request->n_tensors,
                              .lend = true});
    free(tensors);
}

static void on_typed(mu_visit *visit) {
    forward(
        visit, NULL, visit->headers.path,
        &(muster_message){.body = visit->input.data, .body_size = visit->input.size, .lend = true});
}

const mu_method mu_method_call = {.on_request = on_call};
const mu_method mu_method_typed = {.on_request = on_typed};
