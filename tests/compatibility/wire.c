/* Specimens of what crosses a pipe. Each is encoded from fixed values, and must decode to them. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "muster/v1/worker.pb-c.h"
#include "proto/pipe.pb-c.h"
#include "rpc/collective/terms.h"
#include "rpc/reference/holder.h"
#include "rpc/transport/shm_link.h"
#include "rpc/wire/credit.h"
#include "rpc/wire/handshake.h"
#include "tests/compatibility/specimen.h"
#include "tests/support/check.h"

#define ID UINT64_C(0x0807060504030201)
#define TOKEN " golden token\n"

enum {
    ROOM = 512
};

static int64_t shape[] = {2, 1};
static const muster_tensor tensors[] = {{.data = "\x00\x3c\x00\x40",
                                         .size = 4,
                                         .shape = shape,
                                         .dimensions = 2,
                                         .dtype = MUSTER_FLOAT16},
                                        {.data = "raw", .size = 3}};
static const muster_message plain = {.body = "hello", .body_size = 5};
static const muster_message laden = {
    .body = "hello", .body_size = 5, .tensors = tensors, .tensor_count = countof(tensors)};

static mu_frame frame(const char *name, mu_frame_type type, unsigned flags, unsigned char *bytes,
                      size_t size) {
    mu_frame_encode(bytes, type, flags, ID, size);
    specimen(name, bytes, MU_HEADER_SIZE + size);
    mu_parser parser = {0};
    mu_frame parsed;
    mu_error error;
    const unsigned char *at = bytes, *end = bytes + MU_HEADER_SIZE + size;
    require(mu_parser_next(&parser, &at, end, &parsed, &error) == MU_PARSE_FRAME && at == end);
    require(parsed.type == type && parsed.flags == flags && parsed.id == ID && parsed.size == size);
    return parsed;
}

static void short_frame(const char *name, mu_frame_type type, unsigned flags, const char *text) {
    unsigned char bytes[ROOM];
    snprintf((char *)bytes + MU_HEADER_SIZE, ROOM - MU_HEADER_SIZE, "%s", text);
    frame(name, type, flags, bytes, strlen(text));
}

static bool same(const void *a, const void *b, size_t size) {
    return !size || memcmp(a, b, size) == 0;
}

static void check_tensors(const mu_descriptor *read, const muster_message *sent) {
    muster_tensor found[countof(tensors)];
    int64_t extents[countof(shape)];
    require(read->tensor_count == sent->tensor_count && read->extent_count <= countof(extents));
    mu_descriptor_read_tensors(read, found, extents);
    for (size_t i = 0; i < sent->tensor_count; i++) {
        const muster_tensor *tensor = &sent->tensors[i];
        require(found[i].size == tensor->size && found[i].dtype == tensor->dtype);
        require(found[i].dimensions == tensor->dimensions && found[i].device == MUSTER_DEVICE_CPU);
        require(same(found[i].shape, tensor->shape, sizeof *extents * (size_t)tensor->dimensions));
    }
}

static void message(const char *name, mu_frame_type type, unsigned flags, mu_descriptor sent,
                    const muster_message *content) {
    unsigned char bytes[ROOM];
    mu_error error;
    require_ok(mu_descriptor_measure(&sent, content, &error));
    unsigned char *start = bytes + MU_HEADER_SIZE, *end = start + sent.size;
    mu_descriptor_encode(&sent, type, content, start);
    if (!(flags & MU_FLAG_STREAMED)) {
        end = mempcpy(end, content->body, content->body_size);
        for (size_t i = 0; i < content->tensor_count; i++)
            end = mempcpy(end, content->tensors[i].data, content->tensors[i].size);
    }
    mu_frame parsed = frame(name, type, flags, bytes, (size_t)(end - start));

    mu_descriptor read;
    require_ok(mu_descriptor_decode(&read, &parsed, &error));
    require(read.size == sent.size && read.payload_size == sent.payload_size);
    require(read.body_size == content->body_size && read.timeout == sent.timeout);
    require(read.function_size == sent.function_size && read.chain_length == sent.chain_length);
    require(same(read.function, sent.function, sent.function_size));
    require(same(read.chain, sent.chain, 8 * sent.chain_length));
    require(read.subject == sent.subject && read.result == sent.result);
    require(read.status == sent.status && read.delivery == sent.delivery && read.code == sent.code);
    check_tensors(&read, content);
    if (type == MU_FRAME_REQUEST)
        printf("%s, cost = %" PRIu64 " of %" PRIu64 "\n", name, mu_credit_cost(&read, flags),
               mu_credit_limit(mu_credit_account(flags)));
}

static void messages(void) {
    mu_descriptor request = {.function = "echo", .function_size = 4, .timeout = MU_SECOND};
    message("request", MU_FRAME_REQUEST, 0, request, &plain);
    message("request with tensors", MU_FRAME_REQUEST, 0, request, &laden);
    message("request, streamed", MU_FRAME_REQUEST, MU_FLAG_STREAMED, request, &laden);
    message("request, one-way", MU_FRAME_REQUEST, MU_FLAG_ONE_WAY, request, &plain);
    message("request from outside", MU_FRAME_REQUEST, MU_FLAG_OUTSIDE, request, &plain);
    request.timeout = MU_NEVER;
    request.chain = "token 1.token 2.";
    request.chain_length = 2;
    message("request, nested", MU_FRAME_REQUEST, MU_FLAG_NESTED | MU_FLAG_AWAITED, request, &plain);
    request.has_objects = true;
    request.subject = 0x51;
    request.result = 0x52;
    message("request with objects", MU_FRAME_REQUEST, MU_FLAG_OBJECTS, request, &laden);

    mu_descriptor reply = {.delivery = MUSTER_MAY_HAVE_RUN};
    message("reply", MU_FRAME_REPLY, 0, reply, &laden);
    message("reply with references", MU_FRAME_REPLY, MU_FLAG_CARGO, reply, &plain);
    reply.status = MUSTER_HANDLER_FAILED;
    reply.code = -2;
    message("reply, failed", MU_FRAME_REPLY, 0, reply, &plain);
    reply = (mu_descriptor){.status = MUSTER_NO_FUNCTION, .delivery = MUSTER_NOT_SENT};
    message("reply, refused", MU_FRAME_REPLY, 0, reply, &plain);
}

static void short_frames(void) {
    short_frame("data", MU_FRAME_DATA, 0, "piece");
    short_frame("data of a reply", MU_FRAME_DATA, MU_FLAG_REPLY, "piece");
    short_frame("end", MU_FRAME_END, 0, "");
    short_frame("end, aborted", MU_FRAME_END, MU_FLAG_ABORTED, "");
    short_frame("cancel", MU_FRAME_CANCEL, 0, "");
    short_frame("cancel, expired", MU_FRAME_CANCEL, MU_FLAG_EXPIRED, "");
    short_frame("credit", MU_FRAME_CREDIT, 0, "");
    short_frame("credit for the reserve", MU_FRAME_CREDIT, MU_FLAG_NESTED, "");
    short_frame("ping", MU_FRAME_PING, 0, "");
    short_frame("pong", MU_FRAME_PONG, 0, "");
    short_frame("ready", MU_FRAME_READY, 0, "");
    short_frame("bye", MU_FRAME_BYE, 0, "");
    short_frame("bye in answer", MU_FRAME_BYE, MU_FLAG_ANSWER, "");
    short_frame("farewell", MU_FRAME_FAREWELL, 0, "");
}

static size_t pack(const ProtobufCMessage *content, unsigned char bytes[ROOM]) {
    size_t size = protobuf_c_message_pack(content, bytes);
    ProtobufCMessage *read = protobuf_c_message_unpack(content->descriptor, NULL, size, bytes);
    require(read && protobuf_c_message_get_packed_size(read) == size);
    protobuf_c_message_free_unpacked(read, NULL);
    return size;
}

static mu_handshake_step hear(mu_handshake *listener, const char *mode, const char *what,
                              const unsigned char *bytes, size_t size) {
    size_t consumed;
    mu_error error;
    printf("handshake %s, ", mode);
    specimen(what, bytes, size);
    mu_handshake_step step = mu_handshake_feed(listener, bytes, size, &consumed, &error);
    require(consumed == size);
    return step;
}

static void introduce(const mu_handshake *speaker, mu_handshake *listener, const char *mode,
                      const ProtobufCMessage *content) {
    unsigned char payload[ROOM], sealed[MU_MAX_INTRODUCTION];
    size_t size = pack(content, payload);
    require(hear(listener, mode, content->descriptor->short_name, sealed,
                 mu_handshake_introduce(speaker, payload, size, sealed)) ==
            MU_HANDSHAKE_INTRODUCED);
    require(listener->payload_size == size && same(listener->payload, payload, size));
}

static void handshake(const char *mode, const mu_token *token) {
    mu_handshake dialler, acceptor;
    mu_handshake_init(&dialler, MU_FOR_PIPE, MU_DIALLER, token,
                      (const unsigned char *)"the nonce of the dialler");
    mu_handshake_init(&acceptor, MU_FOR_PIPE, MU_ACCEPTOR, token,
                      (const unsigned char *)"the nonce of an acceptor");
    require(hear(&acceptor, mode, "dialler's greeting", dialler.greeting, MU_GREETING_SIZE) ==
            MU_HANDSHAKE_MORE);
    require(hear(&dialler, mode, "acceptor's greeting", acceptor.greeting, MU_GREETING_SIZE) ==
            MU_HANDSHAKE_GREETED);
    Mu__Pipe__Hello hello = MU__PIPE__HELLO__INIT;
    hello.job = "demo";
    hello.name = "a";
    hello.incarnation = ID;
    hello.address = "tcp://127.0.0.1:9";
    hello.callee_name = "b";
    introduce(&dialler, &acceptor, mode, &hello.base);
    Mu__Pipe__Welcome welcome = MU__PIPE__WELCOME__INIT;
    welcome.conversation = 2;
    introduce(&acceptor, &dialler, mode, &welcome.base);
}

static void secrets(void) {
    unsigned char bytes[MU_MAX_INTRODUCTION];
    mu_token token = {0};
    handshake("without a token", &token);
    require(mu_token_derive(&token, TOKEN));
    handshake("with a token", &token);
    specimen("handshake, rejection", bytes, mu_handshake_reject(bytes));
    mu_mark mark = mu_mark_derive(&token, "demo");
    mu_reference_encode(&mark, ID, "owner", bytes);
    specimen("exported reference", bytes, MUSTER_REFERENCE_SIZE);
}

static void group_header(const char *name, mu_topic topic, mu_terms terms) {
    unsigned char bytes[MU_GROUP_HEADER_SIZE], again[MU_GROUP_HEADER_SIZE];
    mu_group_header header = {
        .group = ID, .sequence = 0x11, .number = 0x22, .sender = 3, .topic = topic, .terms = terms};
    mu_group_header_encode(&header, bytes);
    specimen(name, bytes, sizeof bytes);
    mu_group_header read;
    require(mu_group_header_decode(&read, bytes, sizeof bytes));
    mu_group_header_encode(&read, again);
    require(same(bytes, again, sizeof bytes));
}

static void collectives(void) {
    mu_terms terms = {.kind = MU_REDUCE,
                      .reduction = MUSTER_MAX,
                      .dtype = MUSTER_FLOAT32,
                      .root = 5,
                      .size = 0x40};
    group_header("collective, tree", MU_TOPIC_TREE, terms);
    group_header("collective, piece", MU_TOPIC_PIECE, (mu_terms){0});
    group_header("collective, inquiry", MU_TOPIC_INQUIRY, (mu_terms){0});
    group_header("collective, failure", MU_TOPIC_FAILURE, (mu_terms){0});
}

static void front_door(void) {
    unsigned char bytes[ROOM];
    Muster__V1__Tensor tensor = MUSTER__V1__TENSOR__INIT, *list[] = {&tensor};
    tensor.data = (ProtobufCBinaryData){tensors->size, tensors->data};
    tensor.dtype = MUSTER__V1__DATA_TYPE__FLOAT16;
    tensor.shape = shape;
    tensor.n_shape = countof(shape);
    Muster__V1__CallRequest request = MUSTER__V1__CALL_REQUEST__INIT;
    Muster__V1__CallReply reply = MUSTER__V1__CALL_REPLY__INIT;
    request.function = "echo";
    request.worker = "b";
    request.body = reply.body = (ProtobufCBinaryData){plain.body_size, (uint8_t *)plain.body};
    request.tensors = reply.tensors = list;
    request.n_tensors = reply.n_tensors = 1;
    specimen("front door, request", bytes, pack(&request.base, bytes));
    specimen("front door, reply", bytes, pack(&reply.base, bytes));
}

static void number(const char *name, size_t value) {
    printf("%s = %zu\n", name, value);
}

/* What both ends must agree on, though no frame shows it. */
static void numbers(void) {
    number("largest inline payload", MU_MAX_INLINE);
    number("largest fragment", MU_MAX_FRAGMENT);
    number("largest descriptor", MU_MAX_DESCRIPTOR);
    number("largest handshake payload", MU_MAX_PAYLOAD);
    number("largest cost of an awaited nested request", MU_MAX_AWAITED_COST);
    number("credit batch", MU_CREDIT_BATCH);
    specimen("shared memory, data offer accept decline switch bell retire",
             (unsigned char[]){MU_SHM_DATA, MU_SHM_OFFER, MU_SHM_ACCEPT, MU_SHM_DECLINE,
                               MU_SHM_SWITCH, MU_SHM_BELL, MU_SHM_RETIRE},
             7);
    number("shared memory, largest record on the socket", MU_SHM_MAX_DATA);
    number("shared memory, largest record in a ring", MU_RING_MAX_RECORD);
    number("shared memory, alignment of a record", MU_RING_LINE);
    number("shared memory, records of a small ring", MU_RING_SMALL);
    number("shared memory, records of a large ring", MU_RING_LARGE);
    number("shared memory, offset of the records", offsetof(mu_ring_memory, words));
    number("shared memory, offset of the cursor", offsetof(mu_ring_memory, cursor));
    number("shared memory, offset of the reader's flag", offsetof(mu_ring_memory, reader_asleep));
    number("shared memory, offset of the writer's flag", offsetof(mu_ring_memory, writer_waiting));
}

int main(void) {
    messages();
    short_frames();
    secrets();
    collectives();
    front_door();
    numbers();
    return EXIT_SUCCESS;
}
