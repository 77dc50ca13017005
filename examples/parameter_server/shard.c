#include "shard.h"

#include <stdlib.h>
#include <string.h>

#include "fail.h"
#include "protocol.h"

#define SHARD_FUNCTION "shard"

enum order_kind {
    ORDER_STAGE, /* keep this slice of a gradient in a slot */
    ORDER_APPLY, /* step along these shares of what is staged */
    ORDER_PULL,  /* reply with the slice of the weights */
};

/* The body of a call to a shard. */
struct order {
    uint32_t kind;
    uint32_t slot;
};

muster_tensor shards_slice(const struct shards *shards, float *values, size_t rank) {
    size_t first = shards->model->length * rank / shards->count;
    size_t end = shards->model->length * (rank + 1) / shards->count;
    return (muster_tensor){.data = values + first, .size = (end - first) * sizeof *values};
}

static muster_status call_shards(const struct shards *shards, struct order order,
                                 const muster_tensor *shares) {
    muster_future *futures[MAX_SHARDS] = {0};
    muster_tensor weights[MAX_SHARDS];
    muster_status status = MUSTER_OK;
    for (size_t rank = 1; status == MUSTER_OK && rank < shards->count; rank++) {
        muster_tensor gradient = shards_slice(shards, shards->model->gradient, rank);
        weights[rank] = shards_slice(shards, shards->model->weights, rank);
        muster_message message = {.body = &order,
                                  .body_size = sizeof order,
                                  .tensors = shares ? shares : &gradient,
                                  .tensor_count = order.kind != ORDER_PULL,
                                  .lend = true};
        muster_call_options options = {.into = &weights[rank], .into_count = 1};
        muster_worker worker;
        if ((status = muster_worker_by_rank(shards->agent, (int)rank, &worker)) == MUSTER_OK)
            status = muster_call_async(shards->agent, worker.name, SHARD_FUNCTION, &message,
                                       &options, &futures[rank]);
    }

    /* Even after a failure, since the calls that did start have borrowed memory. */
    muster_status outcome = muster_future_wait_all(futures, shards->count);
    for (size_t rank = 1; rank < shards->count; rank++)
        muster_future_free(futures[rank]);
    return status ? status : outcome;
}

muster_status shards_stage(const struct shards *shards, uint32_t slot) {
    return call_shards(shards, (struct order){ORDER_STAGE, slot}, NULL);
}

muster_status shards_apply(const struct shards *shards, struct share *shares, size_t count) {
    muster_tensor tensor = {.data = shares, .size = count * sizeof *shares};
    return call_shards(shards, (struct order){.kind = ORDER_APPLY}, &tensor);
}

muster_status shards_pull(const struct shards *shards) {
    return call_shards(shards, (struct order){.kind = ORDER_PULL}, NULL);
}

/* These two return what is wrong, or NULL. */
static const char *stage(struct shard *shard, size_t slot, const muster_tensor *gradient) {
    size_t size = shard->weights.size;
    if (gradient->size != size)
        return "this shard has another data set: give every worker the same --data";
    if (slot >= shard->slots) {
        char *staged = reallocarray(shard->staged, slot + 1, size);
        if (!staged)
            return "out of memory";
        shard->staged = staged;
        shard->slots = slot + 1;
    }
    memcpy(shard->staged + slot * size, gradient->data, size);
    return NULL;
}

static const char *apply(struct shard *shard, const muster_tensor *tensor) {
    const struct share *shares = tensor->data;
    size_t size = shard->weights.size;
    for (size_t i = 0; i < tensor->size / sizeof *shares; i++) {
        if (shares[i].slot >= shard->slots)
            return "no gradient is staged in that slot";
        const void *gradient = shard->staged + shares[i].slot * size;
        model_descend(shard->weights.data, gradient, size / sizeof(float), shares[i].rate);
    }
    return NULL;
}

static void obey(muster_request *request, void *context) {
    struct shard *shard = context;
    const muster_message *message = muster_request_message(request);
    struct order order = {0};
    if (message->body_size == sizeof order)
        memcpy(&order, message->body, sizeof order);

    const char *fault = NULL;
    if (message->body_size != sizeof order || message->tensor_count != (order.kind != ORDER_PULL))
        fault = "this is not an order";
    else if (order.kind == ORDER_STAGE)
        fault = stage(shard, order.slot, message->tensors);
    else if (order.kind == ORDER_APPLY)
        fault = apply(shard, message->tensors);
    else
        muster_reply(request, &(muster_message){.tensors = &shard->weights, .tensor_count = 1});
    if (fault)
        muster_reply_error(request, 1, "%s", fault);
}

bool shard_serve(struct shard *shard, const struct shards *shards, const char *server) {
    muster_agent *agent = shards->agent;
    shard->weights = shards_slice(shards, shards->model->weights, (size_t)muster_rank(agent));

    struct note note = {.kind = NOTE_SHARD};
    muster_message ready = {.body = &note, .body_size = sizeof note};
    muster_handler_options serial = {.mode = MUSTER_SERIAL};
    if (muster_register(agent, SHARD_FUNCTION, obey, shard, &serial) ||
        muster_call(agent, server, SERVER_FUNCTION, &ready, NULL, NULL))
        return fail("%s", muster_last_error()->message);
    return true;
}

void shard_free(struct shard *shard) {
    free(shard->staged);
}
