#include "rpc/grpc/exchange.h"

#include <stdlib.h>
#include <string.h>

#include "rpc/grpc/credentials.h"
#include "rpc/grpc/queue.h"

struct mu_grpc_exchange {
    mu_grpc_reception *reception;
    void *owner;
    atomic_int references; /* the batches in progress, counting the last one from the start */
    mu_grpc_tag arrived, read, written, finished, closed;

    grpc_call *call;
    grpc_call_details details;
    grpc_metadata_array metadata;
    char *path, *authorization, *worker;
    int cancelled;
    bool headers_sent;

    grpc_byte_buffer *input, *output, *last;
    grpc_slice text;
    grpc_metadata trailers[mu_countof(((mu_grpc_outcome *)NULL)->trailers)];
    size_t trailer_count;
};

#define EXCHANGE_OF(tag, field) mu_container(tag, mu_grpc_exchange, field)

void mu_grpc_reception_release(mu_grpc_reception *self) {
    if (!--self->references)
        self->on_deserted(self);
}

static void release(mu_grpc_exchange *exchange) {
    if (--exchange->references)
        return;
    mu_grpc_reception *self = exchange->reception;
    if (exchange->owner)
        self->events->on_end(exchange->owner);
    gpr_free(exchange->path);
    gpr_free(exchange->authorization);
    gpr_free(exchange->worker);
    grpc_call_details_destroy(&exchange->details);
    grpc_metadata_array_destroy(&exchange->metadata);
    if (exchange->call)
        grpc_call_unref(exchange->call);
    gpr_free(exchange);
    mu_grpc_reception_release(self);
}

/* gRPC refuses a batch only if it is malformed, which would be a fault of this file's. */
static void start_batch(mu_grpc_exchange *exchange, const grpc_op *operations, size_t count,
                        mu_grpc_tag *tag) {
    grpc_call_start_batch(exchange->call, operations, count, tag, NULL);
}

/* Receiving. */

static mu_grpc_bytes flatten(grpc_byte_buffer *buffer) {
    mu_grpc_bytes bytes = {0};
    grpc_byte_buffer_reader reader;
    if (!grpc_byte_buffer_reader_init(&reader, buffer))
        return bytes;
    bytes.data = malloc(grpc_byte_buffer_length(buffer) + 1);
    for (grpc_slice *slice; bytes.data && grpc_byte_buffer_reader_peek(&reader, &slice);) {
        memcpy(bytes.data + bytes.size, GRPC_SLICE_START_PTR(*slice), GRPC_SLICE_LENGTH(*slice));
        bytes.size += GRPC_SLICE_LENGTH(*slice);
    }
    grpc_byte_buffer_reader_destroy(&reader);
    return bytes;
}

static void on_read(mu_grpc_tag *tag, bool ok) {
    mu_grpc_exchange *exchange = EXCHANGE_OF(tag, read);
    mu_grpc_bytes message = {0};
    if (exchange->input) {
        message = flatten(exchange->input);
        grpc_byte_buffer_destroy(exchange->input);
        exchange->input = NULL;
        if (!message.data)
            grpc_call_cancel_with_status(exchange->call, GRPC_STATUS_RESOURCE_EXHAUSTED,
                                         "the worker has no memory for the request", NULL);
    }
    exchange->reception->events->on_read(exchange->owner, message);
    release(exchange);
}

void mu_grpc_exchange_read(mu_grpc_exchange *exchange) {
    grpc_op receive = {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&exchange->input}};
    exchange->references++;
    start_batch(exchange, &receive, 1, &exchange->read);
}

static void on_closed(mu_grpc_tag *tag, bool ok) {
    mu_grpc_exchange *exchange = EXCHANGE_OF(tag, closed);
    if (exchange->owner && (exchange->cancelled || !ok))
        exchange->reception->events->on_cancel(exchange->owner);
    release(exchange);
}

/* Sending. */

/* Gives the number of operations, which is at most two. */
static size_t prepare_send(mu_grpc_exchange *exchange, mu_grpc_bytes message,
                           grpc_byte_buffer **buffer, grpc_op *operations) {
    size_t count = 0;
    if (!exchange->headers_sent)
        operations[count++] = (grpc_op){.op = GRPC_OP_SEND_INITIAL_METADATA};
    exchange->headers_sent = true;
    if (message.data) {
        grpc_slice slice = grpc_slice_new(message.data, message.size, free);
        *buffer = grpc_raw_byte_buffer_create(&slice, 1);
        grpc_slice_unref(slice);
        operations[count++] = (grpc_op){.op = GRPC_OP_SEND_MESSAGE, .data.send_message = {*buffer}};
    }
    return count;
}

static void on_written(mu_grpc_tag *tag, bool ok) {
    mu_grpc_exchange *exchange = EXCHANGE_OF(tag, written);
    grpc_byte_buffer_destroy(exchange->output);
    exchange->reception->events->on_written(exchange->owner);
    release(exchange);
}

void mu_grpc_exchange_write(mu_grpc_exchange *exchange, mu_grpc_bytes message) {
    grpc_op operations[2];
    size_t count = prepare_send(exchange, message, &exchange->output, operations);
    exchange->references++;
    start_batch(exchange, operations, count, &exchange->written);
}

static void on_finished(mu_grpc_tag *tag, bool ok) {
    mu_grpc_exchange *exchange = EXCHANGE_OF(tag, finished);
    if (exchange->last)
        grpc_byte_buffer_destroy(exchange->last);
    grpc_slice_unref(exchange->text);
    for (size_t i = 0; i < exchange->trailer_count; i++)
        grpc_slice_unref(exchange->trailers[i].value);
    release(exchange);
}

void mu_grpc_exchange_finish(mu_grpc_exchange *exchange, mu_grpc_bytes last,
                             const mu_grpc_outcome *outcome) {
    exchange->text = grpc_slice_from_copied_string(outcome->text ? outcome->text : "");
    for (size_t i = 0; i < mu_countof(outcome->trailers) && outcome->trailers[i].key; i++)
        exchange->trailers[exchange->trailer_count++] =
            (grpc_metadata){.key = grpc_slice_from_static_string(outcome->trailers[i].key),
                            .value = grpc_slice_from_copied_string(outcome->trailers[i].value)};
    grpc_op operations[3];
    size_t count = prepare_send(exchange, last, &exchange->last, operations);
    operations[count++] = (grpc_op){
        .op = GRPC_OP_SEND_STATUS_FROM_SERVER,
        .data.send_status_from_server = {exchange->trailer_count, exchange->trailers,
                                         (grpc_status_code)outcome->code, &exchange->text}};
    start_batch(exchange, operations, count, &exchange->finished);
}

/* Arrival. */

static char *find_header(const grpc_metadata_array *metadata, const char *key) {
    for (size_t i = 0; i < metadata->count; i++)
        if (grpc_slice_str_cmp(metadata->metadata[i].key, key) == 0)
            return grpc_slice_to_c_string(metadata->metadata[i].value);
    return NULL;
}

static mu_time time_until(gpr_timespec deadline) {
    if (deadline.tv_sec == INT64_MAX)
        return MU_NEVER;
    gpr_timespec left = gpr_time_sub(deadline, gpr_now(deadline.clock_type));
    return left.tv_sec < 0 ? 0 : mu_time_from_seconds(gpr_timespec_to_micros(left) / 1e6);
}

static void on_arrived(mu_grpc_tag *tag, bool ok) {
    mu_grpc_exchange *exchange = EXCHANGE_OF(tag, arrived);
    mu_grpc_reception *self = exchange->reception;
    if (!ok) {
        release(exchange); /* the server is shutting down */
        return;
    }
    mu_grpc_reception_expect(self);
    grpc_op await = {.op = GRPC_OP_RECV_CLOSE_ON_SERVER,
                     .data.recv_close_on_server = {&exchange->cancelled}};
    exchange->references++;
    start_batch(exchange, &await, 1, &exchange->closed);

    exchange->path = grpc_slice_to_c_string(exchange->details.method);
    exchange->authorization = find_header(&exchange->metadata, "authorization");
    exchange->worker = find_header(&exchange->metadata, "muster-worker");
    mu_grpc_headers headers = {exchange->path, exchange->authorization, exchange->worker,
                               time_until(exchange->details.deadline),
                               mu_credentials_certify(exchange->call)};
    exchange->owner = self->events->on_call(self->context, exchange, &headers);
}

/* An exchange is allocated as the rest of its call is, by gRPC. */
void mu_grpc_reception_expect(mu_grpc_reception *self) {
    mu_grpc_exchange *exchange = gpr_malloc(sizeof *exchange);
    *exchange = (mu_grpc_exchange){.reception = self,
                                   .references = 1,
                                   .arrived = {on_arrived},
                                   .read = {on_read},
                                   .written = {on_written},
                                   .finished = {on_finished},
                                   .closed = {on_closed}};
    grpc_call_details_init(&exchange->details);
    grpc_metadata_array_init(&exchange->metadata);
    self->references++;
    if (grpc_server_request_call(self->server, &exchange->call, &exchange->details,
                                 &exchange->metadata, self->completions, self->completions,
                                 &exchange->arrived) != GRPC_CALL_OK)
        release(exchange);
}
