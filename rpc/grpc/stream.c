/* Each direction has one message in flight and a bounded buffer behind it.
 *
 * Cancelling a call discards what the other end has not read yet. So a closed link lingers: it
 * sends what it holds and then its farewell, and the other end answers with its own. */
#include "rpc/grpc/stream.h"

#include <assert.h>
#include <errno.h>

#include "rpc/transport/vectors.h"

#define LINGER (10 * MU_SECOND)

enum {
    SMALL = 8 << 10,
    PIECE = 64 << 10,   /* small enough for the allocator to reuse */
    BUFFER = 512 << 10, /* and so the largest message */
    WINDOW = 4 << 20,   /* what HTTP/2 may have under way */
};

void mu_stream_arguments(mu_grpc_arguments *arguments) {
    mu_grpc_arguments_init(arguments, BUFFER);
    /* Left to itself, gRPC widens the window for as long as that is faster. */
    mu_grpc_arguments_add(arguments, GRPC_ARG_HTTP2_BDP_PROBE, 0);
    mu_grpc_arguments_add(arguments, GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, WINDOW);
    mu_grpc_arguments_add(arguments, GRPC_ARG_HTTP2_MAX_FRAME_SIZE, BUFFER);
}

void mu_stream_run(mu_stream *stream, const grpc_op *steps, size_t count, mu_grpc_tag *tag) {
    stream->holds++;
    grpc_call_error result = grpc_call_start_batch(stream->call, steps, count, tag, NULL);
    assert(result == GRPC_CALL_OK);
    (void)result;
}

void mu_stream_drop(mu_stream *stream) {
    if (--stream->holds)
        return;
    mu_timer_stop(&stream->pump->loop->agenda, &stream->linger);
    mu_pump_dismiss(&stream->tenant);
    grpc_slice_buffer_destroy(&stream->outbox);
    grpc_slice_buffer_destroy(&stream->inbox);
    grpc_call_unref(stream->call);
    stream->side->destroy(stream);
}

/* Telling the owner. */

static int read_failure(const mu_stream *stream) {
    return stream->receiving == MU_RECEIVE_ENDED ? stream->failure : 0;
}

/* A dial that failed waits to learn why. */
static int write_failure(const mu_stream *stream) {
    if (!stream->failure && stream->sending == MU_SEND_ENDED && stream->heard)
        return -EPIPE;
    return stream->failure;
}

static bool is_readable(const mu_stream *stream) {
    return stream->inbox.length || read_failure(stream);
}

static bool is_unblocked(const mu_stream *stream) {
    return stream->blocked && (stream->outbox.length < BUFFER || write_failure(stream));
}

static void review(mu_stream *stream) {
    if (stream->ownership == MU_STREAM_OWNED && (is_readable(stream) || is_unblocked(stream)))
        mu_pump_ready(stream->pump, &stream->tenant);
}

static void notify(mu_tenant *tenant) {
    mu_stream *stream = mu_container(tenant, mu_stream, tenant);
    stream->holds++;
    if (is_readable(stream))
        stream->link.on_readable(&stream->link);
    if (stream->ownership == MU_STREAM_OWNED && is_unblocked(stream)) {
        stream->blocked = false;
        stream->link.on_writable(&stream->link);
    }
    review(stream);
    mu_stream_drop(stream);
}

/* Sending. */

static void send_more(mu_stream *stream) {
    if (stream->sending != MU_SEND_IDLE)
        return;
    if (stream->outbox.length && stream->receiving != MU_RECEIVE_ENDED) {
        stream->sending = MU_SEND_BUSY;
        stream->outgoing = grpc_raw_byte_buffer_create(NULL, 0);
        grpc_slice_buffer_swap(&stream->outgoing->data.raw.slice_buffer, &stream->outbox);
        grpc_op step = {.op = GRPC_OP_SEND_MESSAGE, .data.send_message = {stream->outgoing}};
        mu_stream_run(stream, &step, 1, &stream->sent);
    } else if (stream->ownership == MU_STREAM_CLOSED || stream->receiving == MU_RECEIVE_ENDED) {
        stream->sending = MU_SEND_ENDED;
        mu_stream_run(stream, &stream->side->farewell, 1, &stream->sent);
    }
}

static void on_sent(mu_grpc_tag *tag, bool ok) {
    mu_stream *stream = mu_container(tag, mu_stream, sent);
    grpc_byte_buffer_destroy(stream->outgoing);
    stream->outgoing = NULL;
    if (stream->sending == MU_SEND_BUSY)
        stream->sending = ok ? MU_SEND_IDLE : MU_SEND_ENDED;
    send_more(stream);
    review(stream);
    mu_stream_drop(stream);
}

static ssize_t link_write(mu_link *link, const struct iovec *vectors, int count) {
    mu_stream *stream = mu_container(link, mu_stream, link);
    if (write_failure(stream))
        return write_failure(stream);
    mu_vectors from = mu_vectors_of(vectors, count);
    size_t taken = mu_size_min(from.left, BUFFER - stream->outbox.length);
    for (size_t left = taken, size; left; left -= size) {
        size = mu_size_min(left, PIECE);
        grpc_slice piece = grpc_slice_malloc(size);
        mu_vectors_gather(&from, GRPC_SLICE_START_PTR(piece), size);
        grpc_slice_buffer_add(&stream->outbox, piece);
    }
    send_more(stream);
    if (from.left) {
        stream->blocked = true;
        mu_loop_note_memory(stream->pump->loop);
        review(stream);
    }
    return (ssize_t)taken;
}

/* Receiving. */

static void receive_more(mu_stream *stream) {
    if (stream->ownership == MU_STREAM_CLOSED)
        grpc_slice_buffer_reset_and_unref(&stream->inbox);
    if (stream->receiving != MU_RECEIVE_IDLE || stream->inbox.length >= BUFFER)
        return;
    stream->receiving = MU_RECEIVE_BUSY;
    grpc_op step = {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&stream->incoming}};
    mu_stream_run(stream, &step, 1, &stream->received);
}

static void resume(mu_tenant *tenant) {
    receive_more(mu_container(tenant, mu_stream, tenant));
}

static void on_received(mu_grpc_tag *tag, bool ok) {
    mu_stream *stream = mu_container(tag, mu_stream, received);
    if (stream->incoming) {
        stream->heard = true;
        stream->receiving = MU_RECEIVE_IDLE;
        grpc_slice_buffer_move_into(&stream->incoming->data.raw.slice_buffer, &stream->inbox);
        grpc_byte_buffer_destroy(stream->incoming);
        stream->incoming = NULL;
        /* Asking for more makes gRPC send a window update, and wake the other end for it, unless
         * an answer has carried one first. */
        if (stream->inbox.length < SMALL && stream->ownership == MU_STREAM_OWNED)
            mu_pump_defer(stream->pump, &stream->tenant);
        else
            receive_more(stream);
    } else {
        stream->receiving = MU_RECEIVE_ENDED;
        send_more(stream);
    }
    review(stream);
    mu_stream_drop(stream);
}

static ssize_t link_read(mu_link *link, const struct iovec *vectors, int count) {
    mu_stream *stream = mu_container(link, mu_stream, link);
    grpc_slice_buffer *inbox = &stream->inbox;
    if (!inbox->length)
        return read_failure(stream);
    mu_vectors to = mu_vectors_of(vectors, count);
    size_t room = to.left;
    while (to.left && inbox->count) {
        size_t length = GRPC_SLICE_LENGTH(*inbox->slices);
        size_t size = mu_size_min(to.left, length - stream->offset);
        mu_vectors_scatter(&to, GRPC_SLICE_START_PTR(*inbox->slices) + stream->offset, size);
        stream->offset += size;
        if (stream->offset == length) {
            grpc_slice_unref(grpc_slice_buffer_take_first(inbox));
            stream->offset = 0;
        }
    }
    if (!mu_list_linked(&stream->tenant.deferred_node))
        receive_more(stream);
    return (ssize_t)(room - to.left);
}

/* Beginning and ending. */

void mu_stream_end(mu_stream *stream, int failure) {
    stream->failure = failure;
    review(stream);
}

static void abort_call(mu_tenant *tenant) {
    grpc_call_cancel(mu_container(tenant, mu_stream, tenant)->call, NULL);
}

static void on_lingered(mu_timer *timer) {
    abort_call(&mu_container(timer, mu_stream, linger)->tenant);
}

static void link_close(mu_link *link) {
    mu_stream *stream = mu_container(link, mu_stream, link);
    stream->ownership = MU_STREAM_CLOSED;
    mu_list_remove(&stream->tenant.ready_node);
    if (stream->side->on_close && !stream->side->on_close(stream))
        abort_call(&stream->tenant);
    mu_timer_start(&stream->pump->loop->agenda, &stream->linger, LINGER);
    send_more(stream);
    receive_more(stream);
    mu_stream_drop(stream);
}

void mu_stream_start(mu_stream *stream, const mu_stream_side *side, mu_pump *pump,
                     grpc_call *call) {
    static const mu_link_ops ops = {link_write, link_read, link_close};
    stream->link.ops = &ops;
    stream->tenant = (mu_tenant){.notify = notify, .resume = resume, .abort = abort_call};
    stream->side = side;
    stream->pump = pump;
    stream->call = call;
    stream->holds = 1;
    stream->sent.done = on_sent;
    stream->received.done = on_received;
    mu_timer_init(&stream->linger, on_lingered);
    grpc_slice_buffer_init(&stream->outbox);
    grpc_slice_buffer_init(&stream->inbox);
    mu_pump_admit(pump, &stream->tenant);

    stream->sending = MU_SEND_BUSY;
    mu_stream_run(stream, &(grpc_op){.op = GRPC_OP_SEND_INITIAL_METADATA}, 1, &stream->sent);
    receive_more(stream);
}

mu_link *mu_stream_adopt(mu_stream *stream) {
    stream->ownership = MU_STREAM_OWNED;
    review(stream);
    return &stream->link;
}
