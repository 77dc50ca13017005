/* The life of a visit, whatever its method: its messages, the bytes that they hold, and its end. */
#include "rpc/door/visit.h"

#include <stdlib.h>

#include "rpc/core/call.h"
#include "rpc/service/codec.h"

/* A client's clock runs out just before ours, and it then says no more than that it has gone. */
#define EXPIRY_MARGIN (100 * MU_MILLISECOND)

static void hold(mu_visit *visit, size_t size) {
    visit->door->held += size - visit->held;
    visit->held = size;
}

static void drop_request(mu_visit *visit) {
    free(visit->input.data);
    visit->input = (mu_grpc_bytes){0};
    mu_codec_free(visit->request);
    visit->request = NULL;
}

void *mu_visit_unpack(mu_visit *visit, const ProtobufCMessageDescriptor *type) {
    size_t allowance = visit->input.size + MU_CODEC_ROOM; /* enough to describe the most tensors */
    size_t left = allowance;
    mu_error error;
    ProtobufCMessage *request =
        mu_codec_unpack_within(type, visit->input.data, visit->input.size, &left, &error);
    drop_request(visit);
    visit->request = request;
    if (request)
        hold(visit, allowance - left);
    else
        mu_visit_refuse(
            visit, error.status == MUSTER_INVALID ? MU_GRPC_INTERNAL : MU_GRPC_RESOURCE_EXHAUSTED,
            "the request cannot be parsed: %s", error.text);
    return request;
}

mu_grpc_bytes mu_door_pack(const ProtobufCMessage *message) {
    mu_grpc_bytes packed = {.data = malloc(protobuf_c_message_get_packed_size(message) + 1)};
    if (packed.data)
        packed.size = protobuf_c_message_pack(message, packed.data);
    return packed;
}

void mu_visit_owe(mu_visit *visit) {
    visit->door->owed += !visit->owed;
    visit->owed = true;
}

static void fail_for_memory(mu_visit *visit) {
    mu_visit_fail(visit, &(muster_error){.status = MUSTER_NO_MEMORY,
                                         .delivery = MUSTER_MAY_HAVE_RUN,
                                         .message = "the worker has no memory for the reply"});
}

void mu_visit_write(mu_visit *visit, const ProtobufCMessage *reply) {
    mu_grpc_bytes packed = mu_door_pack(reply);
    if (!packed.data) {
        fail_for_memory(visit);
        return;
    }
    drop_request(visit);
    hold(visit, packed.size);
    visit->writing = true;
    visit->door->grpc->write(visit->exchange, packed);
}

void mu_visit_finish(mu_visit *visit, mu_grpc_bytes last, const mu_grpc_outcome *outcome) {
    hold(visit, last.size);
    visit->door->grpc->finish(visit->exchange, last, outcome);
    visit->exchange = NULL;
    drop_request(visit);
}

void mu_visit_reply(mu_visit *visit, mu_grpc_bytes reply) {
    if (reply.data)
        mu_visit_finish(visit, reply, &(mu_grpc_outcome){.code = MU_GRPC_OK});
    else
        fail_for_memory(visit);
}

static void abandon_call(const mu_visit *visit) {
    mu_runtime *runtime = visit->door->agent->runtime;
    bool expired = mu_clock() + EXPIRY_MARGIN >= visit->deadline;
    mu_runtime_enter(runtime);
    mu_call_abandon(visit->future, expired ? MUSTER_TIMED_OUT : MUSTER_CANCELLED,
                    expired ? "the caller's deadline passed" : "cancelled by the caller");
    mu_runtime_exit(runtime);
}

static void take_request(mu_visit *visit) {
    mu_door *door = visit->door;
    if (!visit->input.data && visit->method->reads_many) {
        mu_visit_finish(visit, visit->input, &(mu_grpc_outcome){.code = MU_GRPC_OK});
    } else if (!visit->input.data) {
        mu_visit_refuse(visit, MU_GRPC_INTERNAL, "the call has no request message");
    } else if (door->held + visit->input.size > door->max_held) {
        mu_visit_refuse(visit, MU_GRPC_RESOURCE_EXHAUSTED,
                        "the front door holds %zu bytes of calls in progress, of at most %zu; try "
                        "again when some have ended",
                        door->held, door->max_held);
    } else {
        hold(visit, visit->input.size);
        visit->method->on_request(visit);
    }
}

void mu_visit_on_read(void *owner, mu_grpc_bytes message) {
    mu_visit *visit = owner;
    uv_mutex_lock(&visit->door->lock);
    visit->input = message;
    if (visit->exchange)
        take_request(visit);
    uv_mutex_unlock(&visit->door->lock);
}

void mu_visit_on_written(void *owner) {
    mu_visit *visit = owner;
    uv_mutex_lock(&visit->door->lock);
    visit->writing = false;
    hold(visit, 0);
    if (visit->exchange)
        visit->method->on_written(visit);
    uv_mutex_unlock(&visit->door->lock);
}

/* A function's call may be reading the request, so it is left to finish the visit. */
void mu_visit_on_cancel(void *owner) {
    mu_visit *visit = owner;
    uv_mutex_lock(&visit->door->lock);
    if (visit->future)
        abandon_call(visit);
    else if (visit->exchange)
        mu_visit_refuse(visit, MU_GRPC_CANCELLED, "cancelled");
    uv_mutex_unlock(&visit->door->lock);
}

void mu_visit_on_end(void *owner) {
    mu_visit *visit = owner;
    mu_door *door = visit->door;
    uv_mutex_lock(&door->lock);
    drop_request(visit);
    hold(visit, 0);
    mu_list_remove(&visit->node);
    door->visit_count--;
    if (visit->owed && !--door->owed)
        uv_cond_broadcast(&door->flushed);
    uv_mutex_unlock(&door->lock);
    free(visit);
}
