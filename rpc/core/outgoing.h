/* A request or a reply on its way out. A small one is a finished frame. A large one is a frame with
 * the descriptor, and segments that point at the sender's memory or at a copy of it. */
#ifndef MU_CORE_OUTGOING_H
#define MU_CORE_OUTGOING_H

#include "rpc/base/span.h"
#include "rpc/core/references.h"
#include "rpc/wire/descriptor.h"

struct mu_outgoing {
    mu_task release_task; /* its node also queues the message at its peer */
    mu_core *core;
    mu_block memory, copy;

    mu_frame_type type;
    unsigned flags;
    uint64_t id;
    unsigned char *frame; /* with room for the header, which is written last */
    size_t frame_size;

    struct iovec *segments; /* if streamed */
    size_t segment_count;
    uint64_t streamed_size;

    mu_call *call;      /* a request's */
    mu_request *echoed; /* the request whose memory a reply is sent from, or NULL */
    mu_cargo *cargo;    /* or NULL */
    muster_release_callback release;
    void *release_context;
};

static inline mu_outgoing *mu_outgoing_of(mu_list *node) {
    return mu_container(node, mu_outgoing, release_task.node);
}

static inline uint64_t mu_outgoing_size(const mu_outgoing *outgoing) {
    return outgoing->frame_size + outgoing->streamed_size;
}

/* Checks and encodes the message, and measures `descriptor`. NULL on failure. Unless the message is
 * lent, by `lent` or by its own fields, a large one gets a `copy` that mu_outgoing_copy() must
 * fill. That touches nothing else, so it needs no lock. */
mu_outgoing *mu_outgoing_new(mu_core *core, mu_frame_type type, mu_descriptor *descriptor,
                             const muster_message *message, bool lent, mu_error *error);
void mu_outgoing_copy(mu_outgoing *outgoing);

/* For a core that has references: holds those that are in the body. On failure the message has been
 * discarded. */
muster_status mu_outgoing_pack(mu_outgoing *outgoing, const muster_message *message,
                               mu_margins margins, const char *receiver, mu_error *error);

/* From now on the message may arrive. */
static inline void mu_outgoing_ship(mu_outgoing *outgoing) {
    if (outgoing->cargo)
        outgoing->cargo->shipped = true;
}

/* The message is no longer needed, sent or not. Runs its release callback, later. */
void mu_outgoing_release(mu_outgoing *outgoing);

/* The message was refused, so its sender hears nothing more of it. */
void mu_outgoing_discard(mu_outgoing *outgoing);

#endif
