/* The frame parser and descriptors. A stream parses the same however it is split, and a descriptor
 * that is accepted says the same after it has been encoded again. */
#include <stdlib.h>

#include "tests/fuzz/forge.h"

enum {
    MAX_STREAM = 8 * FORGE_MAX_SIZE
};

/* All that a parse has seen. */
typedef struct summary {
    unsigned char frames[MAX_STREAM];
    size_t size;
    muster_status failure;
} summary;

static void *allocate(size_t size) {
    void *bytes = malloc(size ? size : 1);
    REQUIRE(bytes);
    return bytes;
}

static void check_round_trip(const mu_frame *frame, const mu_descriptor *decoded,
                             const muster_message *message) {
    mu_error error;
    mu_descriptor measured = *decoded;
    REQUIRE(mu_descriptor_measure(&measured, message, &error) == MUSTER_OK);
    REQUIRE(measured.size == decoded->size && measured.payload_size == decoded->payload_size);

    unsigned char *bytes = allocate(measured.size);
    mu_descriptor_encode(&measured, frame->type, message, bytes);
    mu_frame copy = {frame->type, frame->flags | MU_FLAG_STREAMED, .size = measured.size,
                     .bytes = bytes};
    mu_descriptor again;
    REQUIRE(mu_descriptor_decode(&again, &copy, &error) == MUSTER_OK);
    REQUIRE(again.timeout == decoded->timeout && again.code == decoded->code);
    REQUIRE(again.status == decoded->status && again.delivery == decoded->delivery);
    REQUIRE(again.subject == decoded->subject && again.result == decoded->result);
    REQUIRE(again.payload_size == decoded->payload_size);
    REQUIRE(again.extent_count == decoded->extent_count);
    REQUIRE(memcmp(again.function, decoded->function, again.function_size) == 0);
    free(bytes);
}

static void check_descriptor(const mu_frame *frame) {
    mu_error error;
    mu_descriptor descriptor;
    if (mu_descriptor_decode(&descriptor, frame, &error) != MUSTER_OK) {
        fuzz_check_failure(error.status, error.text);
        return;
    }
    muster_tensor *tensors = allocate(descriptor.tensor_count * sizeof *tensors);
    int64_t *extents = allocate(descriptor.extent_count * sizeof *extents);
    mu_descriptor_read_tensors(&descriptor, tensors, extents);
    for (size_t i = 0; i < descriptor.tensor_count; i++)
        tensors[i].data = tensors; /* never read */
    check_round_trip(frame, &descriptor,
                     &(muster_message){.body = "",
                                       .body_size = descriptor.body_size,
                                       .tensors = tensors,
                                       .tensor_count = descriptor.tensor_count});
    free(extents);
    free(tensors);
}

static void note(summary *seen, const mu_parser *parser, const mu_frame *frame) {
    memcpy(seen->frames + seen->size, frame->bytes, frame->size);
    seen->size += frame->size;
    if (mu_parser_data_left(parser))
        return;
    mu_frame_encode(seen->frames + seen->size, frame->type, frame->flags, frame->id, 0);
    seen->size += MU_HEADER_SIZE;
    if (frame->type == MU_FRAME_REQUEST || frame->type == MU_FRAME_REPLY)
        check_descriptor(frame);
}

/* From a block of its own, so that a read past it or a pointer kept into it is caught. */
static void feed(summary *seen, mu_parser *parser, fuzz_input piece) {
    unsigned char *block = memcpy(allocate(piece.size), piece.bytes, piece.size);
    const unsigned char *at = block;
    mu_frame frame;
    mu_error error;
    mu_parse_step step;
    while ((step = mu_parser_next(parser, &at, block + piece.size, &frame, &error)) ==
           MU_PARSE_FRAME)
        note(seen, parser, &frame);
    if (step == MU_PARSE_FAILED) {
        fuzz_check_failure(error.status, error.text);
        seen->failure = error.status;
    } else {
        REQUIRE(at == block + piece.size);
    }
    free(block);
}

static void parse(summary *seen, fuzz_input stream, size_t piece_size) {
    mu_parser parser = {0};
    size_t fed = 0;
    seen->size = 0;
    seen->failure = MUSTER_OK;
    while (stream.size && !seen->failure) {
        /* Small pieces of a long stream would only take time. */
        fuzz_input piece = fuzz_take(&stream, piece_size + fed / 16);
        feed(seen, &parser, piece);
        fed += piece.size;
        REQUIRE(parser.capacity <= 2 * fed);
    }
    mu_parser_destroy(&parser);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static unsigned char bytes[MAX_STREAM];
    fuzz_input input = {data, size};
    size_t piece_size = 1 + fuzz_byte(&input);
    fuzz_input stream = {bytes, 0};
    while (input.size) {
        fuzz_input more = fuzz_rarely(&input) ? fuzz_piece(&input) : forge_frames(&input);
        more = fuzz_take(&more, sizeof bytes - stream.size);
        memcpy(bytes + stream.size, more.bytes, more.size);
        stream.size += more.size;
    }
    static summary whole, split;
    parse(&whole, stream, stream.size);
    parse(&split, stream, piece_size);
    REQUIRE(whole.size == split.size && whole.failure == split.failure);
    REQUIRE(memcmp(whole.frames, split.frames, whole.size) == 0);
    return 0;
}
