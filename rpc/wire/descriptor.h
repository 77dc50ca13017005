/* The start of a request or a reply: what it is for, and the sizes and shapes of what follows. It
 * comes first so that the receiver can decide where the data lands. */
#ifndef MU_WIRE_DESCRIPTOR_H
#define MU_WIRE_DESCRIPTOR_H

#include <muster/message.h>

#include "rpc/wire/frame.h"

enum {
    MU_MAX_CHAIN = 255
};

typedef struct mu_descriptor {
    /* A request's. */
    const char *function; /* not terminated */
    size_t function_size;
    const void *chain; /* opaque 8-byte tokens, at any alignment; see mu_task */
    size_t chain_length;
    int64_t timeout; /* nanoseconds */
    bool has_objects;
    uint64_t subject, result; /* the ids of the objects that it uses and makes, or 0 */

    /* A reply's. With a failure, the body is its text. */
    muster_status status;
    muster_delivery delivery;
    int code;

    size_t size;           /* encoded */
    uint64_t payload_size; /* the body and all tensors */

    /* Only when decoded. */
    uint64_t body_size;
    bool has_cargo;
    size_t tensor_count, extent_count;
    const unsigned char *tensors;
} mu_descriptor;

/* Checks a user's message, and sets `size` and `payload_size` for it. */
muster_status mu_descriptor_measure(mu_descriptor *descriptor, const muster_message *message,
                                    mu_error *error);

void mu_descriptor_encode(const mu_descriptor *descriptor, mu_frame_type type,
                          const muster_message *message, unsigned char *output);

/* A request may wait to be sent, so its timeout is written last. */
void mu_descriptor_set_timeout(unsigned char *encoded, int64_t timeout);

/* Checks everything, a payload inside the frame included. The result points into the frame. */
muster_status mu_descriptor_decode(mu_descriptor *descriptor, const mu_frame *frame,
                                   mu_error *error);

/* Fills `tensor_count` tensors, with no data yet, and `extent_count` extents for their shapes. */
void mu_descriptor_read_tensors(const mu_descriptor *descriptor, muster_tensor *tensors,
                                int64_t *extents);

#endif
