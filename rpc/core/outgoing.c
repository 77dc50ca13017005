#include "rpc/core/outgoing.h"

#include <inttypes.h>

#include "rpc/core/request.h"

static void add_segment(mu_outgoing *outgoing, const void *bytes, size_t size) {
    if (!size)
        return;
    if (outgoing->flags & MU_FLAG_STREAMED) {
        outgoing->segments[outgoing->segment_count++] = (struct iovec){(void *)bytes, size};
        outgoing->streamed_size += size;
    } else {
        memcpy(outgoing->frame + outgoing->frame_size, bytes, size);
        outgoing->frame_size += size;
    }
}

static muster_status measure(mu_core *core, mu_descriptor *descriptor,
                             const muster_message *message, mu_error *error) {
    if (mu_descriptor_measure(descriptor, message, error) != MUSTER_OK)
        return error->status;
    /* The limit is for the user's data, and must not stop an error from being explained. */
    size_t limit = core->host.settings->max_message_size;
    if (descriptor->payload_size > limit && descriptor->status == MUSTER_OK)
        return mu_error_set(error, MUSTER_TOO_LARGE,
                            "the message has %" PRIu64 " bytes; the limit on \"%s\" is %zu "
                            "(max_message_size, MUSTER_MAX_MESSAGE_SIZE)",
                            descriptor->payload_size, core->name, limit);
    return MUSTER_OK;
}

mu_outgoing *mu_outgoing_new(mu_core *core, mu_frame_type type, mu_descriptor *descriptor,
                             const muster_message *message, bool lent, mu_error *error) {
    if (measure(core, descriptor, message, error) != MUSTER_OK)
        return NULL;
    bool streamed = descriptor->payload_size > MU_MAX_INLINE;
    size_t segments_size = streamed ? (1 + message->tensor_count) * sizeof(struct iovec) : 0;
    size_t frame_size = MU_HEADER_SIZE + descriptor->size;
    mu_block memory = mu_cache_take(&core->cache, sizeof(mu_outgoing) + segments_size + frame_size +
                                                      (streamed ? 0 : descriptor->payload_size));
    mu_block copy = {0};
    bool copied = streamed && !lent && !message->lend && !message->release;
    if (memory.bytes && copied)
        copy = mu_cache_take(&core->cache, descriptor->payload_size);
    if (!memory.bytes || (copied && !copy.bytes)) {
        mu_cache_give(&core->cache, &memory);
        mu_error_no_memory(error);
        return NULL;
    }
    mu_outgoing *outgoing = (mu_outgoing *)(void *)memory.bytes;
    *outgoing = (mu_outgoing){.core = core,
                              .memory = memory,
                              .copy = copy,
                              .type = type,
                              .flags = streamed ? MU_FLAG_STREAMED : 0,
                              .segments = (struct iovec *)(void *)(outgoing + 1),
                              .frame = memory.bytes + sizeof *outgoing + segments_size,
                              .frame_size = frame_size,
                              .release = message->release,
                              .release_context = message->release_context};
    mu_list_init(&outgoing->release_task.node);
    mu_descriptor_encode(descriptor, type, message, outgoing->frame + MU_HEADER_SIZE);
    add_segment(outgoing, message->body, message->body_size);
    for (size_t i = 0; i < message->tensor_count; i++)
        add_segment(outgoing, message->tensors[i].data, message->tensors[i].size);
    return outgoing;
}

void mu_outgoing_copy(mu_outgoing *outgoing) {
    unsigned char *at = outgoing->copy.bytes;
    for (size_t i = 0; i < outgoing->segment_count; i++)
        at = mempcpy(at, outgoing->segments[i].iov_base, outgoing->segments[i].iov_len);
    outgoing->segments[0] = (struct iovec){outgoing->copy.bytes, outgoing->streamed_size};
    outgoing->segment_count = 1;
}

muster_status mu_outgoing_pack(mu_outgoing *outgoing, const muster_message *message,
                               mu_margins margins, const char *receiver, mu_error *error) {
    mu_core *core = outgoing->core;
    if (core->reference_ops->pack(core, message, margins, receiver, &outgoing->cargo, error) !=
        MUSTER_OK) {
        mu_outgoing_discard(outgoing);
        return error->status;
    }
    if (outgoing->cargo)
        outgoing->flags |= MU_FLAG_CARGO;
    return MUSTER_OK;
}

void mu_outgoing_discard(mu_outgoing *outgoing) {
    mu_cache *cache = &outgoing->core->cache;
    mu_cargo_drop(&outgoing->cargo);
    if (outgoing->echoed)
        mu_request_unpin(outgoing->echoed);
    mu_cache_give(cache, &outgoing->copy);
    mu_cache_give(cache, &outgoing->memory);
}

static void run_release(mu_task *task) {
    mu_outgoing *outgoing = mu_container(task, mu_outgoing, release_task);
    outgoing->release(outgoing->release_context);
}

static void end_release(mu_task *task) {
    mu_outgoing *outgoing = mu_container(task, mu_outgoing, release_task);
    mu_core *core = outgoing->core;
    mu_outgoing_discard(outgoing);
    mu_core_end_work(core);
}

void mu_outgoing_release(mu_outgoing *outgoing) {
    static const mu_task_ops ops = {.run = run_release, .end = end_release};
    mu_list_remove(&outgoing->release_task.node);
    if (!outgoing->release) {
        mu_outgoing_discard(outgoing);
        return;
    }
    outgoing->core->busy++; /* not new activity, but shutdown waits for it */
    outgoing->release_task.ops = &ops;
    outgoing->release_task.lane = MU_LANE_INLINE;
    mu_scheduler_post(outgoing->core->host.scheduler, &outgoing->release_task);
}
