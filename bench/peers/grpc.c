/* Unary calls through gRPC's C core at its leanest: raw bytes, a registered method, the minimal
 * filter stack, one thread and one queue at each end, and no copy out of gRPC's own buffers. */
#include <stdio.h>
#include <string.h>

#include <grpc/byte_buffer.h>
#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif

#include "pair.h"

#define METHOD "/bench.Echo/Echo"
#define countof(array) (sizeof(array) / sizeof *(array))

static grpc_arg settings[] = {
    {GRPC_ARG_INTEGER, GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, {.integer = -1}},
    {GRPC_ARG_INTEGER, GRPC_ARG_MINIMAL_STACK, {.integer = 1}},
    {GRPC_ARG_INTEGER, GRPC_ARG_ENABLE_RETRIES, {.integer = 0}},
    {GRPC_ARG_INTEGER, GRPC_ARG_ENABLE_HTTP_PROXY, {.integer = 0}},
};
static const grpc_channel_args arguments = {countof(settings), settings};

/* Each process has one end. */
static grpc_completion_queue *queue;
static grpc_server *server;
static grpc_channel *channel;
static void *method;

/* One call, at either end. */
struct exchange {
    struct question question;
    grpc_call *call;
    grpc_byte_buffer *sent;
    grpc_byte_buffer *received;
    grpc_metadata_array headers;
    grpc_metadata_array trailers;
    gpr_timespec deadline;
    grpc_status_code status;
    grpc_slice details;
    int cancelled;
};

static void start_library(void) {
    grpc_init();
    queue = grpc_completion_queue_create_for_next(NULL);
}

static struct exchange *next_exchange(void) {
    grpc_event event = grpc_completion_queue_next(queue, gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
    return event.type == GRPC_OP_COMPLETE && event.success ? event.tag : NULL;
}

static bool start_batch(struct exchange *exchange, const grpc_op *steps, size_t count) {
    return grpc_call_start_batch(exchange->call, steps, count, exchange, NULL) == GRPC_CALL_OK ||
           fail("gRPC refused a batch");
}

static void clear(struct exchange *exchange) {
    grpc_byte_buffer_destroy(exchange->sent);
    grpc_byte_buffer_destroy(exchange->received);
    grpc_metadata_array_destroy(&exchange->headers);
    grpc_metadata_array_destroy(&exchange->trailers);
    grpc_slice_unref(exchange->details);
    grpc_call_unref(exchange->call);
    *exchange = (struct exchange){0};
}

/* A message is the question, then any bulk data. Both are lent. */
static grpc_byte_buffer *pack(const struct question *question, const unsigned char *bulk) {
    grpc_slice slices[] = {grpc_slice_from_static_buffer(question, sizeof *question),
                           grpc_slice_from_static_buffer(bulk, bulk ? question->bulk_size : 0)};
    return grpc_raw_byte_buffer_create(slices, GRPC_SLICE_IS_EMPTY(slices[1]) ? 1 : 2);
}

/* Copies the question out, and checks any bulk data where it lies. */
static bool unpack(grpc_byte_buffer *message, struct question *question, bool with_bulk) {
    size_t head = 0, offset = 0;
    for (size_t i = 0; message && i < message->data.raw.slice_buffer.count; i++) {
        const grpc_slice *slice = &message->data.raw.slice_buffer.slices[i];
        const unsigned char *bytes = GRPC_SLICE_START_PTR(*slice);
        size_t size = GRPC_SLICE_LENGTH(*slice);
        size_t part = size < sizeof *question - head ? size : sizeof *question - head;
        memcpy((char *)question + head, bytes, part);
        head += part;
        if (size > part && !bulk_matches(question, offset, bytes + part, size - part))
            return fail("the data differs from what was pushed");
        offset += size - part;
    }
    return (head == sizeof *question && offset == (with_bulk ? question->bulk_size : 0)) ||
           fail("a message has the wrong size");
}

/* The callee. */

static bool await_request(struct exchange *exchange) {
    return grpc_server_request_registered_call(server, method, &exchange->call, &exchange->deadline,
                                               &exchange->headers, &exchange->received, queue,
                                               queue, exchange) == GRPC_CALL_OK ||
           fail("gRPC will take no request");
}

static bool answer(struct exchange *exchange) {
    if (!unpack(exchange->received, &exchange->question, true))
        return false;
    exchange->sent = pack(&exchange->question, NULL);
    const grpc_op steps[] = {
        {.op = GRPC_OP_SEND_INITIAL_METADATA},
        {.op = GRPC_OP_SEND_MESSAGE, .data.send_message.send_message = exchange->sent},
        {.op = GRPC_OP_SEND_STATUS_FROM_SERVER},
        {.op = GRPC_OP_RECV_CLOSE_ON_SERVER,
         .data.recv_close_on_server.cancelled = &exchange->cancelled},
    };
    return start_batch(exchange, steps, countof(steps));
}

static void serve(void) {
    static struct exchange exchanges[2 * MAX_WIDTH];
    start_library();
    server = grpc_server_create(&arguments, NULL);
    method = grpc_server_register_method(server, METHOD, NULL,
                                         GRPC_SRM_PAYLOAD_READ_INITIAL_BYTE_BUFFER, 0);
    grpc_server_register_completion_queue(server, queue, NULL);
    int port = grpc_server_add_http2_port(server, "127.0.0.1:0",
                                          grpc_insecure_server_credentials_create());
    insist(port > 0, "listen");
    grpc_server_start(server);
    for (size_t i = 0; i < countof(exchanges); i++)
        if (!await_request(&exchanges[i]))
            return;
    pair_announce(port);

    for (struct exchange *exchange; (exchange = next_exchange());) {
        bool answered = exchange->sent != NULL;
        if (answered)
            clear(exchange);
        if (!(answered ? await_request(exchange) : answer(exchange)))
            return;
    }
}

/* The caller. */

static bool start_call(struct exchange *exchange, const unsigned char *bulk) {
    exchange->call = grpc_channel_create_registered_call(channel, NULL, 0, queue, method,
                                                         gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
    exchange->sent = pack(&exchange->question, bulk);
    const grpc_op steps[] = {
        {.op = GRPC_OP_SEND_INITIAL_METADATA},
        {.op = GRPC_OP_SEND_MESSAGE, .data.send_message.send_message = exchange->sent},
        {.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT},
        {.op = GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = {&exchange->headers}},
        {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&exchange->received}},
        {.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
         .data.recv_status_on_client = {.trailing_metadata = &exchange->trailers,
                                        .status = &exchange->status,
                                        .status_details = &exchange->details}},
    };
    return start_batch(exchange, steps, countof(steps));
}

static bool finish_call(struct trial *trial) {
    struct exchange *exchange = next_exchange();
    if (!exchange || exchange->status != GRPC_STATUS_OK)
        return fail("a call failed");
    struct question reply;
    bool ok = unpack(exchange->received, &reply, false) &&
              trial_answer(trial, &exchange->question, &reply, sizeof reply);
    clear(exchange);
    return ok;
}

/* A whole window at a time. */
static bool carry(struct trial *trial, void *context) {
    static struct exchange window[MAX_WIDTH];
    size_t started;
    do {
        for (started = 0; started < trial->width && trial_ask(trial, &window[started].question);
             started++)
            if (!start_call(&window[started], trial->bulk))
                return false;
        for (size_t i = 0; i < started; i++)
            if (!finish_call(trial))
                return false;
    } while (started);
    return true;
}

static struct carrier connect_to(int port) {
    char target[32];
    snprintf(target, sizeof target, "ipv4:127.0.0.1:%d", port);
    start_library();
    channel = grpc_channel_create(target, grpc_insecure_credentials_create(), &arguments);
    method = grpc_channel_register_call(channel, METHOD, NULL, NULL);
    return (struct carrier){carry, NULL};
}

int main(int argc, char **argv) {
    pair_main(argc, argv, (struct pair){serve, connect_to});
}
