#include "store/channel.h"

#include <errno.h>
#include <stdlib.h>

#include "rpc/wire/bytes.h"

enum {
    PREFIX_SIZE = 4,
    READ_SIZE = 4096,
    TICKS = 4,         /* in one `patience` */
    BACKLOG = 1 << 20, /* an acceptor puts requests off while this much of its output waits */
};

static size_t queued(const mu_byte_queue *queue) {
    return queue->end - queue->start;
}

static void clear(mu_byte_queue *queue) {
    free(queue->bytes);
    *queue = (mu_byte_queue){0};
}

static void release_if_empty(mu_byte_queue *queue) {
    if (!queued(queue))
        clear(queue);
}

/* Makes room for `size` more bytes and says where they go. Capacity follows the bytes that are
 * really there, never a length that the other end has announced. */
static unsigned char *reserve(mu_byte_queue *queue, size_t size) {
    size_t used = queued(queue);
    if (queue->capacity - queue->end < size && queue->start > used / 2) {
        memmove(queue->bytes, queue->bytes + queue->start, used);
        queue->start = 0;
        queue->end = used;
    }
    if (queue->capacity - queue->end < size) {
        size_t capacity = queue->end + size + used / 2;
        unsigned char *bytes = realloc(queue->bytes, capacity);
        if (!bytes)
            return NULL;
        queue->bytes = bytes;
        queue->capacity = capacity;
    }
    return queue->bytes + queue->end;
}

static unsigned char *extend_output(mu_channel *channel, size_t size) {
    unsigned char *at = reserve(&channel->output, size);
    if (at) {
        channel->output.end += size;
        mu_action_post(channel->agenda, &channel->flush);
    }
    return at;
}

static bool send_bytes(mu_channel *channel, const void *bytes, size_t size) {
    unsigned char *at = extend_output(channel, size);
    if (at)
        memcpy(at, bytes, size);
    return at != NULL;
}

bool mu_channel_introduce(mu_channel *channel, const ProtobufCMessage *introduction) {
    unsigned char payload[MU_MAX_PAYLOAD];
    unsigned char sealed[MU_MAX_INTRODUCTION];
    size_t size = protobuf_c_message_pack(introduction, payload);
    size = mu_handshake_introduce(channel->handshake, payload, size, sealed);
    return send_bytes(channel, sealed, size);
}

muster_status mu_channel_send(mu_channel *channel, const ProtobufCMessage *message,
                              size_t *wire_size) {
    size_t size = protobuf_c_message_get_packed_size(message);
    if (wire_size)
        *wire_size = PREFIX_SIZE + size;
    if (size > MU_STORE_MAX_MESSAGE)
        return MUSTER_TOO_LARGE;
    if (!channel->link || channel->broken)
        return MUSTER_OK;
    if (channel->ops->role == MU_ACCEPTOR && queued(&channel->output) + size > MU_STORE_MAX_QUEUED)
        return MUSTER_EXHAUSTED;
    unsigned char *at = extend_output(channel, PREFIX_SIZE + size);
    if (!at)
        return MUSTER_NO_MEMORY;
    mu_put32(at, (uint32_t)size);
    protobuf_c_message_pack(message, at + PREFIX_SIZE);
    return MUSTER_OK;
}

/* A failure to write is not reported: what the other end said last, such as that it leaves, has
 * still to be read, and reading will fail in its turn. */
static void stop_writing(mu_channel *channel, int number) {
    if (!channel->broken)
        channel->broken = number;
    clear(&channel->output);
}

static bool write_output(mu_channel *channel) {
    mu_byte_queue *output = &channel->output;
    if (!queued(output))
        return false;
    ssize_t written = mu_link_write(channel->link, output->bytes + output->start, queued(output));
    if (written < 0) {
        stop_writing(channel, (int)-written);
        return false;
    }
    output->start += (size_t)written;
    release_if_empty(output);
    return written > 0;
}

static void fail(mu_channel *channel, muster_status status, const char *cause) {
    mu_error error;
    mu_error_set(&error, status, "%s", cause);
    channel->ops->on_failure(channel, &error);
}

static void fail_for_memory(mu_channel *channel) {
    fail(channel, MUSTER_NO_MEMORY,
         channel->ops->role == MU_ACCEPTOR ? "the store ran out of memory"
                                           : "this process ran out of memory");
}

static ProtobufCMessage *unpack(mu_channel *channel, const ProtobufCMessageDescriptor *descriptor,
                                const unsigned char *bytes, size_t size) {
    bool no_memory;
    ProtobufCMessage *message = mu_protobuf_unpack(descriptor, bytes, size, &no_memory);
    if (no_memory)
        fail_for_memory(channel);
    else if (!message)
        fail(channel, MUSTER_PROTOCOL, "it sent a malformed message");
    return message;
}

static void finish_handshake(mu_channel *channel) {
    ProtobufCMessage *introduction =
        unpack(channel, channel->ops->introduction, channel->handshake->payload,
               channel->handshake->payload_size);
    if (!introduction)
        return;
    channel->ops->on_introduced(channel, introduction);
    protobuf_c_message_free_unpacked(introduction, &mu_protobuf_allocator);
    free(channel->handshake);
    channel->handshake = NULL;
}

static void take_handshake(mu_channel *channel) {
    mu_byte_queue *input = &channel->input;
    mu_error error;
    size_t consumed = 0;
    mu_handshake_step step = mu_handshake_feed(channel->handshake, input->bytes + input->start,
                                               queued(input), &consumed, &error);
    input->start += consumed;
    bool dialler = channel->ops->role == MU_DIALLER;
    if (step == MU_HANDSHAKE_GREETED && dialler) {
        channel->ops->on_greeted(channel);
    } else if (step == MU_HANDSHAKE_INTRODUCED) {
        finish_handshake(channel);
    } else if (step == MU_HANDSHAKE_FAILED) {
        unsigned char rejection[MU_MAX_INTRODUCTION];
        if (!dialler && error.status == MUSTER_DENIED)
            send_bytes(channel, rejection, mu_handshake_reject(rejection));
        channel->ops->on_failure(channel, &error);
    }
}

/* False if no message can be taken yet. */
static bool take_message(mu_channel *channel) {
    mu_byte_queue *input = &channel->input;
    if (queued(input) < PREFIX_SIZE)
        return false;
    const unsigned char *at = input->bytes + input->start;
    size_t size = mu_get32(at);
    if (size > MU_STORE_MAX_MESSAGE) {
        fail(channel, MUSTER_PROTOCOL, "it announced a message past the size limit");
        return false;
    }
    bool backlogged = channel->ops->role == MU_ACCEPTOR && queued(&channel->output) > BACKLOG;
    if (backlogged || queued(input) < PREFIX_SIZE + size)
        return false;
    input->start += PREFIX_SIZE + size;
    ProtobufCMessage *message =
        size ? unpack(channel, channel->ops->message, at + PREFIX_SIZE, size) : NULL;
    if (message) {
        channel->ops->on_message(channel, message, PREFIX_SIZE + size);
        protobuf_c_message_free_unpacked(message, &mu_protobuf_allocator);
    }
    return true;
}

/* Closing empties the input, which ends both loops. */
static void dispatch(mu_channel *channel) {
    while (channel->handshake && queued(&channel->input))
        take_handshake(channel);
    while (take_message(channel)) {
    }
    release_if_empty(&channel->input);
}

static void end_of_stream(mu_channel *channel, int number) {
    stop_writing(channel, number);
    dispatch(channel);
    if (!channel->link)
        return;
    const mu_error *cause = channel->handshake ? channel->link->cause : NULL;
    if (cause && (cause->status == MUSTER_DENIED || cause->status == MUSTER_PROTOCOL)) {
        channel->handshake->met_stranger = cause->status == MUSTER_PROTOCOL;
        fail(channel, cause->status, cause->text);
        return;
    }
    bool closed = channel->broken == EPIPE || channel->broken == ECONNRESET;
    fail(channel, MUSTER_DISCONNECTED,
         closed ? "its connection closed" : mu_strerror(channel->broken));
}

static void receive(mu_channel *channel) {
    mu_byte_queue *input = &channel->input;
    if (queued(input) > MU_STORE_MAX_QUEUED) {
        fail(channel, MUSTER_EXHAUSTED, "it kept asking without reading the answers");
        return;
    }
    unsigned char *at = reserve(input, READ_SIZE);
    if (!at) {
        fail_for_memory(channel);
        return;
    }
    ssize_t size = mu_link_read(channel->link, at, input->capacity - input->end);
    if (size < 0) {
        end_of_stream(channel, (int)-size);
        return;
    }
    input->end += (size_t)size;
    if (size > 0 && !channel->handshake)
        channel->silent_ticks = 0;
    dispatch(channel);
}

static void flush(mu_action *action) {
    mu_channel *channel = mu_container(action, mu_channel, flush);
    if (write_output(channel) && !channel->connected) {
        channel->connected = true;
        if (channel->ops->on_connected)
            channel->ops->on_connected(channel);
    }
    dispatch(channel); /* what a backlog had put off */
}

/* Silence is counted in ticks and not by the clock, so a stall at this end is one tick however
 * long it was. The first tick after a sound ends an interval that was not silent. */
static void tick(mu_timer *timer) {
    mu_channel *channel = mu_container(timer, mu_channel, tick);
    mu_timer_start(channel->agenda, timer, channel->patience / TICKS);
    if (!channel->handshake && !channel->broken && !queued(&channel->output))
        send_bytes(channel, (unsigned char[PREFIX_SIZE]){0}, PREFIX_SIZE);
    if (++channel->silent_ticks <= TICKS)
        return;
    receive(channel); /* a busy loop may not have come round to this link */
    if (channel->link && channel->silent_ticks > TICKS) {
        mu_error error;
        mu_error_set(&error, MUSTER_TIMED_OUT, "it was silent for %g s",
                     mu_time_seconds(channel->patience));
        channel->ops->on_failure(channel, &error);
    }
}

void mu_channel_set_patience(mu_channel *channel, mu_time patience) {
    channel->patience = patience < MU_MILLISECOND ? MU_MILLISECOND : patience;
    channel->silent_ticks = 1; /* the first interval is a whole one */
    mu_timer_start(channel->agenda, &channel->tick,
                   patience == MU_NEVER ? MU_NEVER : channel->patience / TICKS);
}

static void on_readable(mu_link *link) {
    receive(link->owner);
}

static void on_writable(mu_link *link) {
    mu_channel *channel = link->owner;
    flush(&channel->flush);
}

bool mu_channel_open(mu_channel *channel, const mu_channel_ops *ops, mu_agenda *agenda,
                     mu_link *link, const mu_token *token,
                     const unsigned char nonce[MU_NONCE_SIZE]) {
    *channel = (mu_channel){.ops = ops, .agenda = agenda};
    mu_action_init(&channel->flush, flush);
    mu_timer_init(&channel->tick, tick);
    mu_handshake *handshake = malloc(sizeof *handshake);
    if (!handshake)
        return false;
    mu_handshake_init(handshake, MU_FOR_STORE, ops->role, token, nonce);
    if (!send_bytes(channel, handshake->greeting, MU_GREETING_SIZE)) {
        free(handshake);
        return false;
    }
    channel->handshake = handshake;
    channel->link = link;
    link->on_readable = on_readable;
    link->on_writable = on_writable;
    link->owner = channel;
    return true;
}

void mu_channel_close(mu_channel *channel) {
    if (!channel->link)
        return;
    /* Unread input would make the close a reset, which could take the last words with it. */
    if (write_output(channel)) {
        unsigned char unread[READ_SIZE];
        mu_link_read(channel->link, unread, sizeof unread);
    }
    channel->link->ops->close(channel->link);
    channel->link = NULL;
    mu_action_cancel(&channel->flush);
    mu_timer_stop(channel->agenda, &channel->tick);
    clear(&channel->input);
    clear(&channel->output);
    free(channel->handshake);
    channel->handshake = NULL;
}
