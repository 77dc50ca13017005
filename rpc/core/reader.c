/* Turns a pipe's bytes into requests, replies and signals. Small frames are read many at a time
 * into a borrowed buffer; the fragments of a large payload are read straight into their
 * destination. */
#include "rpc/core/call.h"
#include "rpc/core/pipe.h"
#include "rpc/core/request.h"

enum {
    BUFFER_SIZE = 64 << 10,
    GLIMPSE = 1 << 10,   /* enough for most descriptors */
    READS_IN_A_TURN = 8, /* then other pipes get theirs */
};

static muster_status violation(mu_error *error, const char *what) {
    return mu_error_set(error, MUSTER_PROTOCOL, "%s", what);
}

static mu_arrival *stream_of(mu_pipe *pipe, unsigned flags) {
    return &pipe->reader.streams[flags & MU_FLAG_REPLY ? MU_REPLIES : MU_REQUESTS];
}

static bool under_way(const mu_arrival *arrival) {
    return arrival->request || arrival->call;
}

static void deliver(const mu_arrival *arrival) {
    if (arrival->request)
        mu_request_end(arrival->request);
    else
        mu_call_reply_end(arrival->call);
}

static muster_status on_message(mu_pipe *pipe, const mu_frame *frame, mu_error *error) {
    bool reply = frame->type == MU_FRAME_REPLY;
    bool streamed = frame->flags & MU_FLAG_STREAMED;
    mu_arrival *stream = stream_of(pipe, reply ? MU_FLAG_REPLY : 0);
    if (under_way(stream) && (streamed || !reply))
        return violation(error, "a message began inside another");
    mu_descriptor descriptor;
    if (mu_descriptor_decode(&descriptor, frame, error) != MUSTER_OK)
        return error->status;

    mu_arrival arrival = {.size = descriptor.payload_size, .left = descriptor.payload_size};
    if (reply) {
        arrival.call =
            mu_call_reply_begin(pipe->peer, frame->id, &descriptor, &arrival.destination);
        if (!arrival.call)
            return violation(error, "a reply came for no call");
    } else {
        arrival.request =
            mu_request_begin(pipe->peer, frame, &descriptor, &arrival.destination, error);
        if (!arrival.request)
            return error->status;
    }
    mu_pool_touch(pipe);
    pipe->reader.bulky = streamed;
    if (streamed) {
        *stream = arrival;
        return MUSTER_OK;
    }
    if (arrival.destination)
        mu_span_fill(arrival.destination, frame->bytes + descriptor.size, arrival.left);
    deliver(&arrival);
    return MUSTER_OK;
}

static muster_status on_data(mu_pipe *pipe, const mu_frame *frame, mu_error *error) {
    mu_arrival *stream = stream_of(pipe, frame->flags);
    if (frame->size > stream->left)
        return violation(error, "more data came than was described");
    stream->left -= frame->size;
    if (stream->destination)
        mu_span_fill(stream->destination, frame->bytes, frame->size);
    return MUSTER_OK;
}

static muster_status on_end(mu_pipe *pipe, const mu_frame *frame, mu_error *error) {
    mu_arrival *stream = stream_of(pipe, frame->flags);
    mu_arrival arrival = *stream;
    bool aborted = frame->flags & MU_FLAG_ABORTED;
    if (aborted ? !arrival.request : !under_way(&arrival) || arrival.left)
        return violation(error, "a message ended out of place");
    *stream = (mu_arrival){0};
    mu_pool_touch(pipe);
    if (aborted)
        mu_request_abort(arrival.request);
    else
        deliver(&arrival);
    return MUSTER_OK;
}

static muster_status on_credit(mu_peer *peer, const mu_frame *frame, mu_error *error) {
    mu_credit *credit = &peer->credit[mu_credit_account(frame->flags)];
    if (frame->id > credit->spent)
        return violation(error, "more credit came back than was spent");
    credit->spent -= frame->id;
    mu_peer_wake(peer);
    return MUSTER_OK;
}

static muster_status on_bye(mu_pipe *pipe, const mu_frame *frame, mu_error *error) {
    if (under_way(stream_of(pipe, 0)) || under_way(stream_of(pipe, MU_FLAG_REPLY)))
        return violation(error, "the pipe was closed inside a message");
    pipe->reader.bye_heard = true;
    pipe->link->settled = frame->flags & MU_FLAG_ANSWER;
    if (pipe->state == MU_PIPE_OPEN)
        mu_pipe_close(pipe);
    return MUSTER_OK;
}

/* MUSTER_LEFT stands for a farewell. */
static muster_status on_frame(mu_pipe *pipe, const mu_frame *frame, mu_error *error) {
    if (pipe->state == MU_PIPE_PARTING) /* if both ends leave, neither would close the pipe */
        return frame->type == MU_FRAME_FAREWELL ? (error->status = MUSTER_LEFT) : MUSTER_OK;
    if (pipe->reader.bye_heard)
        return violation(error, "a frame came after BYE");
    switch (frame->type) {
    case MU_FRAME_REQUEST:
    case MU_FRAME_REPLY:
        return on_message(pipe, frame, error);
    case MU_FRAME_DATA:
        return on_data(pipe, frame, error);
    case MU_FRAME_END:
        return on_end(pipe, frame, error);
    case MU_FRAME_CANCEL:
        mu_request_cancel(pipe->peer, frame->id,
                          frame->flags & MU_FLAG_EXPIRED ? MUSTER_TIMED_OUT : MUSTER_CANCELLED);
        return MUSTER_OK;
    case MU_FRAME_CREDIT:
        return on_credit(pipe->peer, frame, error);
    case MU_FRAME_PING:
        mu_writer_signal(pipe, MU_FRAME_PONG);
        return MUSTER_OK;
    case MU_FRAME_BYE:
        return on_bye(pipe, frame, error);
    case MU_FRAME_FAREWELL:
        return error->status = MUSTER_LEFT;
    default:
        return MUSTER_OK;
    }
}

static muster_status parse(mu_pipe *pipe, const unsigned char *input, size_t size,
                           mu_error *error) {
    const unsigned char *end = input + size;
    for (;;) {
        mu_frame frame;
        mu_parse_step step = mu_parser_next(&pipe->reader.parser, &input, end, &frame, error);
        if (step == MU_PARSE_MORE)
            return MUSTER_OK;
        if (step == MU_PARSE_FAILED || on_frame(pipe, &frame, error) != MUSTER_OK)
            return error->status;
    }
}

/* The stream whose fragment can be read in place, or NULL. */
static mu_arrival *direct_stream(mu_pipe *pipe) {
    const mu_parser *parser = &pipe->reader.parser;
    size_t left = mu_parser_data_left(parser);
    mu_arrival *stream = stream_of(pipe, parser->frame.flags);
    return left && stream->destination && left <= stream->left ? stream : NULL;
}

/* One read. Sets `*drained` if the link gave less than was asked for. */
static muster_status read_once(mu_pipe *pipe, unsigned char *buffer, bool *drained,
                               mu_error *error) {
    mu_parser *parser = &pipe->reader.parser;
    struct iovec vectors[MU_MAX_VECTORS];
    int count = 0;
    size_t direct = 0;
    mu_arrival *stream = direct_stream(pipe);
    /* One large message is likely to follow another, and what the buffer takes is copied twice. */
    bool discarding = !stream && mu_parser_data_left(parser);
    size_t buffered = pipe->reader.bulky && !discarding ? GLIMPSE : BUFFER_SIZE;
    if (stream) {
        direct = mu_parser_data_left(parser);
        count = mu_span_peek(*stream->destination, &direct, vectors, MU_MAX_VECTORS - 1);
        /* Another fragment is likely to follow, so take little more than its header. */
        if (stream->left > direct)
            buffered = MU_HEADER_SIZE;
    }
    vectors[count++] = (struct iovec){buffer, buffered};

    pipe->link->reading_bulk = stream && stream->size >= MU_BULK_SIZE;
    ssize_t result = pipe->link->ops->read(pipe->link, vectors, count);
    if (result < 0) {
        mu_pipe_link_error(pipe->link, result, error);
        return error->status;
    }
    size_t size = (size_t)result;
    *drained = size < direct + buffered;
    if (size)
        pipe->peer->silence = 0;
    pipe->core->counters.bytes_received += pipe->counted ? size : 0;
    if (stream) {
        direct = size < direct ? size : direct;
        mu_span_skip(stream->destination, direct);
        mu_parser_skip_data(parser, direct);
        stream->left -= direct;
    }
    return parse(pipe, buffer, size - direct, error);
}

static void conclude(mu_pipe *pipe, muster_status status, const mu_error *error) {
    if (status == MUSTER_LEFT)
        mu_peer_said_farewell(pipe->peer);
    else if (!mu_pipe_finish(pipe) && status != MUSTER_OK)
        mu_pipe_break(pipe, error);
}

void mu_reader_read(mu_pipe *pipe) {
    mu_cache *cache = &pipe->core->cache;
    mu_error error;
    mu_block buffer = mu_cache_take(cache, BUFFER_SIZE);
    muster_status status = buffer.bytes ? MUSTER_OK : mu_error_no_memory(&error);
    bool drained = false;
    for (int i = 0; i < READS_IN_A_TURN && status == MUSTER_OK && !drained; i++)
        status = read_once(pipe, buffer.bytes, &drained, &error);
    mu_cache_give(cache, &buffer);
    conclude(pipe, status, &error);
}

void mu_reader_feed(mu_pipe *pipe, const unsigned char *bytes, size_t size) {
    mu_error error;
    pipe->core->counters.bytes_received += pipe->counted ? size : 0;
    conclude(pipe, parse(pipe, bytes, size, &error), &error);
}

void mu_reader_forget(mu_pipe *pipe, const mu_call *call) {
    if (pipe->reader.streams[MU_REPLIES].call == call)
        pipe->reader.streams[MU_REPLIES].destination = NULL;
}
