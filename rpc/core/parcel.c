#include "rpc/core/parcel.h"

#include <inttypes.h>

static struct iovec *segments_of(mu_parcel *parcel) {
    if (!parcel->tensors)
        return &parcel->only_segment;
    return (struct iovec *)(void *)(parcel->tensors + parcel->message.tensor_count);
}

muster_status mu_parcel_describe(mu_parcel *parcel, mu_cache *cache,
                                 const mu_descriptor *descriptor, size_t limit, mu_error *error) {
    if (descriptor->payload_size > limit)
        return mu_error_set(error, MUSTER_TOO_LARGE,
                            "the message has %" PRIu64 " bytes; its receiver's limit is %zu "
                            "(max_message_size, MUSTER_MAX_MESSAGE_SIZE)",
                            descriptor->payload_size, limit);
    size_t count = descriptor->tensor_count;
    parcel->message.body_size = descriptor->body_size;
    parcel->has_cargo = descriptor->has_cargo;
    if (!count)
        return MUSTER_OK;
    parcel->layout =
        mu_cache_take(cache, count * sizeof(muster_tensor) + (1 + count) * sizeof(struct iovec) +
                                 descriptor->extent_count * sizeof(int64_t));
    if (!parcel->layout.bytes)
        return mu_error_no_memory(error);
    parcel->tensors = (muster_tensor *)(void *)parcel->layout.bytes;
    parcel->message.tensors = parcel->tensors;
    parcel->message.tensor_count = count;
    mu_descriptor_read_tensors(descriptor, parcel->tensors,
                               (int64_t *)(void *)(segments_of(parcel) + 1 + count));
    return MUSTER_OK;
}

static size_t aligned(size_t size) {
    return (size + MU_BLOCK_ALIGNMENT - 1) & ~(size_t)(MU_BLOCK_ALIGNMENT - 1);
}

muster_status mu_parcel_allocate(mu_parcel *parcel, mu_cache *cache, mu_error *error) {
    muster_message *message = &parcel->message;
    size_t size = aligned(message->body_size + 1);
    for (size_t i = 0; i < message->tensor_count; i++)
        size += parcel->tensors[i].data ? 0 : aligned(parcel->tensors[i].size);
    parcel->data = mu_cache_take(cache, size);
    unsigned char *at = parcel->data.bytes;
    if (!at)
        return mu_error_set(error, MUSTER_NO_MEMORY, "no memory to receive %zu bytes", size);

    struct iovec *segment = segments_of(parcel);
    parcel->unfilled = (mu_span){segment, 0};
    message->body = at;
    at[message->body_size] = '\0';
    if (message->body_size)
        *segment++ = (struct iovec){at, message->body_size};
    at += aligned(message->body_size + 1);
    for (size_t i = 0; i < message->tensor_count; i++) {
        muster_tensor *tensor = &parcel->tensors[i];
        if (!tensor->data) {
            tensor->data = at;
            at += aligned(tensor->size);
        }
        if (tensor->size)
            *segment++ = (struct iovec){tensor->data, tensor->size};
    }
    return MUSTER_OK;
}

void mu_parcel_unpack(mu_parcel *parcel, mu_core *core) {
    mu_error ignored; /* an import will meet it again */
    if (mu_core_need_references(core, &ignored) == MUSTER_OK)
        parcel->cargo = core->reference_ops->unpack(core, &parcel->message);
}

void mu_parcel_destroy(mu_parcel *parcel, mu_cache *cache) {
    mu_cargo_drop(&parcel->cargo);
    mu_cache_give(cache, &parcel->layout);
    mu_cache_give(cache, &parcel->data);
}
