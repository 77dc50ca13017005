#include "tests/fuzz/network.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "rpc/wire/bytes.h"

enum {
    MAX_TURNS = 1 << 20,
    LENGTH_SIZE = 4,
};

static void log_line(muster_log_level level, const char *line, void *context) {
    if (getenv("FUZZ_LOG"))
        fprintf(stderr, "%s\n", line);
}

mu_agenda fuzz_agenda;
const mu_token fuzz_token = {.enabled = true, .key = "a key for fuzzing"};
const mu_logger fuzz_logger = {.level = MUSTER_LOG_DEBUG, .callback = log_line};

static fuzz_link links[FUZZ_MAX_LINKS];
static size_t link_count;

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t queued(const fuzz_queue *queue) {
    return queue->end - queue->start;
}

static unsigned char *extend(fuzz_queue *queue, size_t size) {
    if (!queued(queue))
        queue->start = queue->end = 0;
    unsigned char *bytes = realloc(queue->bytes, queue->end + size + 1);
    REQUIRE(bytes);
    queue->bytes = bytes;
    queue->end += size;
    return bytes + queue->end - size;
}

static fuzz_link *open_link(mu_link *link) {
    fuzz_link *self = mu_container(link, fuzz_link, link);
    REQUIRE(!self->closed);
    return self;
}

static ssize_t write_link(mu_link *link, const struct iovec *vectors, int count) {
    fuzz_link *self = open_link(link);
    REQUIRE(count <= MU_MAX_VECTORS);
    if (self->hung_up)
        return -EPIPE;
    size_t total = 0;
    for (int i = 0; i < count; i++) {
        size_t size = least(vectors[i].iov_len, self->write_room);
        if (size)
            memcpy(extend(&self->outbound, size), vectors[i].iov_base, size);
        self->blocked |= size < vectors[i].iov_len;
        self->write_room -= size;
        total += size;
    }
    return (ssize_t)total;
}

static ssize_t read_link(mu_link *link, const struct iovec *vectors, int count) {
    fuzz_link *self = open_link(link);
    fuzz_queue *inbound = &self->inbound;
    REQUIRE(count <= MU_MAX_VECTORS);
    if (!queued(inbound))
        return self->hung_up ? -EPIPE : 0;
    size_t total = 0;
    for (int i = 0; i < count; i++) {
        size_t size = least(least(vectors[i].iov_len, queued(inbound)), self->read_limit - total);
        memcpy(vectors[i].iov_base, inbound->bytes + inbound->start, size);
        inbound->start += size;
        total += size;
    }
    return (ssize_t)total;
}

static void close_link(mu_link *link) {
    open_link(link)->closed = true;
}

fuzz_link *fuzz_link_new(void) {
    static const mu_link_ops ops = {write_link, read_link, close_link};
    if (link_count == FUZZ_MAX_LINKS)
        return NULL;
    links[link_count] = (fuzz_link){
        .link.ops = &ops, .index = link_count, .read_limit = SIZE_MAX, .write_room = SIZE_MAX};
    return &links[link_count++];
}

void fuzz_link_send(fuzz_link *link, const void *bytes, size_t size) {
    if (!link->hung_up && !link->closed)
        memcpy(extend(&link->inbound, size), bytes, size);
}

void fuzz_link_disturb(fuzz_link *link, fuzz_input *input) {
    static const size_t limits[] = {SIZE_MAX, 7, 16, 100, 5000};
    switch (fuzz_below(input, 5)) {
    case 0:
        link->read_limit = FUZZ_PICK(input, limits);
        break;
    case 1:
        link->write_room = FUZZ_PICK(input, limits);
        break;
    case 2:
        link->write_room = 0;
        break;
    case 3:
        link->hung_up = true;
        break;
    default: {
        fuzz_input raw = fuzz_piece(input);
        fuzz_link_send(link, raw.bytes, raw.size);
    }
    }
}

static bool call_back(fuzz_link *self) {
    if (self->closed || !self->link.on_readable)
        return false;
    if (self->blocked && self->write_room) {
        self->blocked = false;
        self->link.on_writable(&self->link);
        return true;
    }
    if (!queued(&self->inbound) && !self->hung_up)
        return false;
    self->link.on_readable(&self->link);
    return true;
}

void fuzz_network_settle(void) {
    bool happened = true;
    for (int turn = 0; happened; turn++) {
        REQUIRE(turn < MAX_TURNS);
        happened = mu_agenda_run_timers(&fuzz_agenda);
        for (size_t i = 0; i < link_count; i++)
            happened |= call_back(&links[i]);
        happened |= mu_agenda_run_actions(&fuzz_agenda);
    }
}

void fuzz_network_pass_time(fuzz_input *input) {
    static const mu_time steps[] = {10 * MU_MILLISECOND, 300 * MU_MILLISECOND, 2 * MU_SECOND,
                                    10 * MU_SECOND, 100 * MU_SECOND};
    fuzz_agenda.now += FUZZ_PICK(input, steps);
}

void fuzz_network_start(void) {
    mu_agenda_init(&fuzz_agenda, MU_SECOND);
    link_count = 0;
}

void fuzz_network_stop(void) {
    REQUIRE(!fuzz_agenda.timers && mu_list_empty(&fuzz_agenda.actions));
    for (size_t i = 0; i < link_count; i++) {
        REQUIRE(links[i].closed);
        free(links[i].inbound.bytes);
        free(links[i].outbound.bytes);
    }
}

bool fuzz_link_introduce(fuzz_link *link, mu_purpose purpose, mu_role role,
                         const ProtobufCMessage *introduction) {
    fuzz_queue *outbound = &link->outbound;
    unsigned char payload[MU_MAX_PAYLOAD];
    if (queued(outbound) < MU_GREETING_SIZE ||
        protobuf_c_message_get_packed_size(introduction) > sizeof payload)
        return false;
    mu_handshake handshake;
    mu_error error;
    size_t consumed;
    mu_handshake_init(&handshake, purpose, role, &fuzz_token, (unsigned char[MU_NONCE_SIZE]){0});
    REQUIRE(mu_handshake_feed(&handshake, outbound->bytes + outbound->start, MU_GREETING_SIZE,
                              &consumed, &error) != MU_HANDSHAKE_FAILED);
    outbound->start += consumed;

    unsigned char sealed[MU_MAX_INTRODUCTION];
    size_t size = protobuf_c_message_pack(introduction, payload);
    fuzz_link_send(link, handshake.greeting, MU_GREETING_SIZE);
    fuzz_link_send(link, sealed, mu_handshake_introduce(&handshake, payload, size, sealed));
    return true;
}

/* Takes a length, that many bytes and a trailer, and returns the bytes. */
static const unsigned char *take_counted(fuzz_queue *queue, size_t trailer_size, size_t *size) {
    if (queued(queue) < LENGTH_SIZE)
        return NULL;
    const unsigned char *at = queue->bytes + queue->start;
    *size = mu_get32(at);
    if (queued(queue) < LENGTH_SIZE + *size + trailer_size)
        return NULL;
    queue->start += LENGTH_SIZE + *size + trailer_size;
    return at + LENGTH_SIZE;
}

bool fuzz_link_skip_introduction(fuzz_link *link) {
    size_t size;
    return take_counted(&link->outbound, MU_INTRODUCTION_OVERHEAD - LENGTH_SIZE, &size);
}

void fuzz_message_send(fuzz_link *link, const ProtobufCMessage *message, fuzz_input *damage) {
    if (link->hung_up || link->closed)
        return;
    size_t size = protobuf_c_message_get_packed_size(message);
    unsigned char *at = extend(&link->inbound, LENGTH_SIZE + size);
    mu_put32(at, (uint32_t)size);
    protobuf_c_message_pack(message, at + LENGTH_SIZE);
    if (damage)
        fuzz_damage(damage, at, LENGTH_SIZE + size);
}

void *fuzz_message_receive(fuzz_link *link, const ProtobufCMessageDescriptor *type) {
    size_t size;
    for (const unsigned char *bytes; (bytes = take_counted(&link->outbound, 0, &size));) {
        if (!size)
            continue; /* a heartbeat */
        void *message = protobuf_c_message_unpack(type, &mu_protobuf_allocator, size, bytes);
        REQUIRE(message);
        return message;
    }
    return NULL;
}

void fuzz_message_free(void *message) {
    protobuf_c_message_free_unpacked(message, &mu_protobuf_allocator);
}
