/* Turns what a peer has queued into a pipe's bytes.
 *
 * Each write is a batch of whole frames, staged in one buffer, and then at most one fragment of a
 * large payload, taken straight from its sender's memory. Signals, cancels and small replies are
 * staged first, so they never wait behind more than that fragment. Requests keep their order. */
#include "rpc/core/call.h"
#include "rpc/core/pipe.h"

enum {
    BUFFER_SIZE = 64 << 10,
    SPARE = 8 * MU_HEADER_SIZE, /* kept free of messages, for the bare frames around them */
    WRITES_IN_A_TURN = 8,

    /* TCP cuts a write into packets of a little under 64 KiB. The largest fragment would leave a
     * tiny fifth one, which often makes BBR start pacing, at the cost of a third of the speed. */
    FRAGMENT_SIZE = MU_MAX_FRAGMENT - (4 << 10),
};

static bool has_room(const mu_writer *writer, size_t size) {
    return writer->end + size + SPARE <= writer->staged.capacity;
}

static void stage_bare(mu_writer *writer, mu_frame_type type, unsigned flags, uint64_t id) {
    mu_frame_encode(writer->staged.bytes + writer->end, type, flags, id, 0);
    writer->end += MU_HEADER_SIZE;
}

static void stage_signal(mu_writer *writer, mu_frame_type type) {
    if (writer->signals & 1U << type)
        stage_bare(writer, type, 0, 0);
    writer->signals &= ~(1U << type);
}

static void stage_control(mu_pipe *pipe) {
    mu_writer *writer = &pipe->writer;
    mu_peer *peer = pipe->peer;
    if (writer->signals) {
        stage_signal(writer, MU_FRAME_READY);
        stage_signal(writer, MU_FRAME_PING);
        stage_signal(writer, MU_FRAME_PONG);
    }
    if (writer->streams[MU_REQUESTS].aborted)
        stage_bare(writer, MU_FRAME_END, MU_FLAG_ABORTED, 0);
    writer->streams[MU_REQUESTS].aborted = false;
    for (int account = 0; account < MU_ACCOUNT_COUNT; account++) {
        mu_credit *credit = &peer->credit[account];
        if (credit->due < MU_CREDIT_BATCH)
            continue;
        stage_bare(writer, MU_FRAME_CREDIT, account == MU_RESERVE ? MU_FLAG_NESTED : 0,
                   credit->due);
        credit->taken -= credit->due;
        credit->due = 0;
    }
    while (!mu_list_empty(&peer->cancels) && has_room(writer, MU_HEADER_SIZE)) {
        mu_call *call = mu_container(mu_list_pop(&peer->cancels), mu_call, cancel_node);
        stage_bare(writer, MU_FRAME_CANCEL,
                   call->outcome.status == MUSTER_TIMED_OUT ? MU_FLAG_EXPIRED : 0,
                   call->by_id.hash);
    }
}

static void mark_sent(mu_pipe *pipe, mu_outgoing *message) {
    if (message->call)
        mu_call_sent(message->call);
    else
        mu_peer_release_reply(pipe->peer, message);
}

/* A descriptor of thousands of tensors needs a larger buffer. */
static bool make_room(mu_pipe *pipe, size_t size) {
    mu_writer *writer = &pipe->writer;
    if (has_room(writer, size))
        return true;
    if (size <= BUFFER_SIZE / 2 || writer->end > BUFFER_SIZE)
        return false;
    mu_block larger = mu_cache_take(&pipe->core->cache, writer->end + size + SPARE);
    if (!larger.bytes) {
        writer->starved = true;
        return false;
    }
    memcpy(larger.bytes, writer->staged.bytes, writer->end);
    mu_cache_give(&pipe->core->cache, &writer->staged);
    writer->staged = larger;
    return true;
}

static mu_time timeout_of(const mu_call *call) {
    if (call->deadline == MU_NEVER || (call->flags & MU_FLAG_ONE_WAY))
        return MU_NEVER;
    mu_time left = call->deadline - mu_core_now(call->core);
    return left > 0 ? left : 0;
}

/* False if it does not fit, or is streamed and so is the last of its stream for now. */
static bool stage_message(mu_pipe *pipe, mu_outgoing *message, mu_stream stream) {
    mu_writer *writer = &pipe->writer;
    if (!make_room(pipe, message->frame_size))
        return false;
    unsigned char *frame = writer->staged.bytes + writer->end;
    memcpy(frame, message->frame, message->frame_size);
    mu_frame_encode(frame, message->type, message->flags, message->id,
                    message->frame_size - MU_HEADER_SIZE);
    if (message->call)
        mu_descriptor_set_timeout(frame + MU_HEADER_SIZE, timeout_of(message->call));
    writer->end += message->frame_size;
    mu_pool_touch(pipe);
    if (!message->streamed_size) {
        mark_sent(pipe, message);
        return true;
    }
    writer->streams[stream] = (mu_departing){
        .message = message, .unsent = {message->segments, 0}, .left = message->streamed_size};
    return false;
}

static unsigned stream_flag(mu_stream stream) {
    return stream == MU_REPLIES ? MU_FLAG_REPLY : 0;
}

static void stage_ends(mu_pipe *pipe) {
    for (int stream = 0; stream < MU_STREAM_COUNT; stream++) {
        mu_departing *departing = &pipe->writer.streams[stream];
        mu_outgoing *message = departing->message;
        if (!message || departing->left)
            continue;
        stage_bare(&pipe->writer, MU_FRAME_END, stream_flag(stream), 0);
        departing->message = NULL;
        mark_sent(pipe, message);
    }
}

static void stage_messages(mu_pipe *pipe) {
    mu_peer *peer = pipe->peer;
    const mu_departing *streams = pipe->writer.streams;
    while (!mu_list_empty(&peer->replies) &&
           stage_message(pipe, mu_outgoing_of(peer->replies.next), MU_REPLIES)) {
    }
    while (!streams[MU_REQUESTS].message && !mu_list_empty(&peer->queued) &&
           stage_message(pipe, mu_call_of(peer->queued.next)->outgoing, MU_REQUESTS)) {
    }
    if (!streams[MU_REPLIES].message && !mu_list_empty(&peer->streamed_replies))
        stage_message(pipe, mu_outgoing_of(peer->streamed_replies.next), MU_REPLIES);
}

/* The two streams take turns. False if neither has anything. */
static bool stage_fragment(mu_writer *writer) {
    mu_stream stream = writer->fragment_stream == MU_REQUESTS ? MU_REPLIES : MU_REQUESTS;
    if (!writer->streams[stream].message)
        stream = writer->fragment_stream;
    mu_departing *departing = &writer->streams[stream];
    if (!departing->message)
        return false;
    size_t size = departing->left < FRAGMENT_SIZE ? departing->left : FRAGMENT_SIZE;
    mu_frame_encode(writer->staged.bytes + writer->end, MU_FRAME_DATA, stream_flag(stream), 0,
                    size);
    writer->end += MU_HEADER_SIZE;
    writer->fragment_stream = stream;
    writer->fragment_left = size;
    departing->left -= size;
    return true;
}

static void stage(mu_pipe *pipe) {
    mu_writer *writer = &pipe->writer;
    writer->start = writer->end = 0;
    if (pipe->state == MU_PIPE_BYE_SAID)
        return;
    if (pipe->state == MU_PIPE_PARTING) {
        stage_signal(writer, MU_FRAME_READY);
        stage_signal(writer, MU_FRAME_FAREWELL);
        return;
    }
    stage_ends(pipe);
    stage_control(pipe);
    /* However soon it is closed, a pipe carries one batch, or a full pool could starve a peer. */
    if (pipe->state == MU_PIPE_OPEN || !writer->has_carried)
        stage_messages(pipe);
    writer->has_carried = true;
    if (!stage_fragment(writer) && pipe->state == MU_PIPE_CLOSING) {
        stage_bare(writer, MU_FRAME_BYE, pipe->reader.bye_heard ? MU_FLAG_ANSWER : 0, 0);
        pipe->state = MU_PIPE_BYE_SAID;
    }
}

/* The rest of an aborted fragment is zeros, which the receiver throws away. */
static int describe_fragment(const mu_writer *writer, struct iovec *vectors, size_t *size) {
    static const unsigned char zeros[4096];
    const mu_departing *departing = &writer->streams[writer->fragment_stream];
    *size = writer->fragment_left;
    if (!*size)
        return 0;
    if (departing->message)
        return mu_span_peek(departing->unsent, size, vectors, MU_MAX_VECTORS - 2);
    *size = *size < sizeof zeros ? *size : sizeof zeros;
    vectors[0] = (struct iovec){(void *)zeros, *size};
    return 1;
}

/* Whether a write of this much of the fragment would leave only its message's END to be sent. */
static bool completes_message(const mu_pipe *pipe, size_t fragment) {
    const mu_writer *writer = &pipe->writer;
    const mu_departing *departing = &writer->streams[writer->fragment_stream];
    return fragment && fragment == writer->fragment_left && departing->message &&
           !departing->left && pipe->state != MU_PIPE_PARTING;
}

/* An END goes with the last fragment, which saves a write and often a wake-up. It is staged only
 * once some of it has gone, since until then the message can still be aborted. */
static void write_once(mu_pipe *pipe) {
    mu_writer *writer = &pipe->writer;
    struct iovec vectors[MU_MAX_VECTORS];
    size_t staged = writer->end - writer->start;
    size_t fragment;
    vectors[0] = (struct iovec){writer->staged.bytes + writer->start, staged};
    int first = staged ? 0 : 1;
    int count = 1 + describe_fragment(writer, vectors + 1, &fragment);
    unsigned char end[MU_HEADER_SIZE];
    size_t end_size = completes_message(pipe, fragment) ? sizeof end : 0;
    if (end_size) {
        mu_frame_encode(end, MU_FRAME_END, stream_flag(writer->fragment_stream), 0, 0);
        vectors[count++] = (struct iovec){end, end_size};
    }

    mu_departing *departing = &writer->streams[writer->fragment_stream];
    pipe->link->writing_bulk =
        fragment && departing->message && departing->message->streamed_size >= MU_BULK_SIZE;
    ssize_t result = pipe->link->ops->write(pipe->link, vectors + first, count - first);
    if (result < 0) {
        /* The other end may have sent replies or a farewell before it closed, so the reader has the
         * last word: it reads those, and then meets the same failure. */
        writer->blocked = true;
        return;
    }
    size_t size = (size_t)result;
    pipe->core->counters.bytes_sent += pipe->counted ? size : 0;
    writer->blocked = size < staged + fragment + end_size;
    if (size > staged + fragment) {
        writer->fragment_left = writer->end = 0;
        writer->start = size - staged - fragment;
        stage_ends(pipe);
        return;
    }
    staged = size < staged ? size : staged;
    writer->start += staged;
    writer->fragment_left -= size - staged;
    if (departing->message)
        mu_span_skip(&departing->unsent, size - staged);
}

static bool has_batch(const mu_writer *writer) {
    return writer->start < writer->end || writer->fragment_left;
}

void mu_writer_flush(mu_pipe *pipe) {
    mu_writer *writer = &pipe->writer;
    mu_cache *cache = &pipe->core->cache;
    mu_error error;
    pipe->peer->unflushed = 0;
    if (pipe->state < MU_PIPE_OPEN || writer->blocked)
        return;
    if (!writer->staged.bytes)
        writer->staged = mu_cache_take(cache, BUFFER_SIZE);
    for (int writes = 0; !writer->blocked; writes++) {
        if (writer->staged.bytes && !has_batch(writer))
            stage(pipe);
        if (!writer->staged.bytes || writer->starved) {
            mu_error_no_memory(&error);
            mu_pipe_break(pipe, &error);
            return;
        }
        if (!has_batch(writer)) {
            mu_cache_give(cache, &writer->staged);
            mu_pipe_finish(pipe);
            return;
        }
        if (writes == WRITES_IN_A_TURN) {
            mu_peer_wake(pipe->peer);
            return;
        }
        write_once(pipe);
    }
}

bool mu_writer_abort(mu_pipe *pipe, const mu_outgoing *request) {
    mu_departing *departing = &pipe->writer.streams[MU_REQUESTS];
    if (departing->message != request)
        return false;
    *departing = (mu_departing){.aborted = true};
    return true;
}

void mu_writer_signal(mu_pipe *pipe, mu_frame_type type) {
    pipe->writer.signals |= 1U << type;
    mu_peer_wake(pipe->peer);
}
