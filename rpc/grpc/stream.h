/* A link over one bidirectional call, whose messages are pieces of the byte stream. The dialling
 * and the accepting end each build on this. Only the thread that holds the loop may touch one. */
#ifndef MU_GRPC_STREAM_H
#define MU_GRPC_STREAM_H

#include "rpc/grpc/arguments.h"
#include "rpc/grpc/pump.h"

#define MU_STREAM_METHOD "/muster.Link/Carry"

typedef struct mu_stream mu_stream;

/* What differs between the ends. */
typedef struct mu_stream_side {
    /* The operation that says that no more will be sent. */
    grpc_op farewell;

    /* The owner has closed the link. False if what is unsent is not worth waiting for. May be NULL.
     */
    bool (*on_close)(mu_stream *stream);

    /* gRPC has finished with it, and so has the owner. */
    void (*destroy)(mu_stream *stream);
} mu_stream_side;

struct mu_stream {
    mu_link link;
    mu_tenant tenant;
    const mu_stream_side *side;
    mu_pump *pump;
    grpc_call *call;
    unsigned holds; /* the owner, and each operation in progress */
    bool heard;     /* something has arrived, so there was a connection */
    int failure;    /* a negative errno, once the call has ended */

    enum {
        MU_STREAM_UNOWNED,
        MU_STREAM_OWNED,
        MU_STREAM_CLOSED
    } ownership;
    mu_timer linger;

    enum {
        MU_SEND_IDLE,
        MU_SEND_BUSY,
        MU_SEND_ENDED
    } sending;
    mu_grpc_tag sent;
    grpc_slice_buffer outbox;
    grpc_byte_buffer *outgoing;
    bool blocked; /* on_writable is owed */

    enum {
        MU_RECEIVE_IDLE,
        MU_RECEIVE_BUSY,
        MU_RECEIVE_ENDED
    } receiving;
    mu_grpc_tag received;
    grpc_slice_buffer inbox;
    size_t offset; /* in its first slice */
    grpc_byte_buffer *incoming;
};

/* For the channels and servers that carry streams. */
void mu_stream_arguments(mu_grpc_arguments *arguments);

/* Takes over the call, and starts to send and receive. `stream` is zeroed. */
void mu_stream_start(mu_stream *stream, const mu_stream_side *side, mu_pump *pump, grpc_call *call);

/* Hands it to an owner, who is called back from then on. */
mu_link *mu_stream_adopt(mu_stream *stream);

/* Starts a batch of the side's own, which holds the stream until its tag calls mu_stream_drop(). */
void mu_stream_run(mu_stream *stream, const grpc_op *steps, size_t count, mu_grpc_tag *tag);
void mu_stream_drop(mu_stream *stream);

/* The call is over. Reads give `failure` after the data. */
void mu_stream_end(mu_stream *stream, int failure);

#endif
