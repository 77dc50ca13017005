#include "tests/fuzz/forge.h"

static unsigned char zeros[FORGE_MAX_SIZE];
static unsigned char output[5 * FORGE_MAX_SIZE];
static size_t output_size;

static size_t choose_size(fuzz_input *input) {
    static const size_t sizes[] = {0, 4, 8, 64, 100, 0, 4, FORGE_MAX_SIZE};
    return FUZZ_PICK(input, sizes);
}

void forge_message(forged_message *forged, fuzz_input *input) {
    *forged = (forged_message){.message = {.body = zeros, .tensors = forged->tensors}};
    forged->message.body_size = choose_size(input);
    forged->message.tensor_count = fuzz_below(input, mu_countof(forged->tensors) + 1);
    for (size_t i = 0; i < forged->message.tensor_count; i++) {
        muster_tensor *tensor = &forged->tensors[i];
        *tensor = (muster_tensor){.data = zeros, .dtype = MUSTER_INT32, .shape = forged->shapes[i]};
        tensor->size = choose_size(input);
        tensor->dimensions = (int)i;
        forged->shapes[i][0] = (int64_t)tensor->size / 4;
        forged->shapes[i][1] = 1;
    }
}

/* Returns the frame's contents, which are zeros. */
static unsigned char *add_frame(mu_frame_type type, unsigned flags, uint64_t id, size_t size) {
    unsigned char *header = output + output_size;
    output_size += MU_HEADER_SIZE + size;
    REQUIRE(output_size <= sizeof output);
    mu_frame_encode(header, type, flags, id, size);
    return memset(header + MU_HEADER_SIZE, 0, size);
}

static mu_descriptor choose_descriptor(fuzz_input *input, mu_frame_type type) {
    static const char *const functions[] = {FORGE_FUNCTIONS};
    static const int64_t timeouts[] = {INT64_MAX, 1000000000, 0};
    mu_descriptor descriptor = {0};
    if (type == MU_FRAME_REPLY) {
        descriptor.status = (muster_status)(uint8_t)fuzz_number(input);
        return descriptor;
    }
    descriptor.function = FUZZ_PICK(input, functions);
    descriptor.function_size = strlen(descriptor.function);
    descriptor.timeout = FUZZ_PICK(input, timeouts);
    descriptor.chain = zeros;
    descriptor.chain_length = (uint8_t)fuzz_number(input);
    return descriptor;
}

static void add_message(fuzz_input *input, mu_frame_type type, unsigned flags, uint64_t id) {
    forged_message forged;
    mu_error error;
    mu_descriptor descriptor = choose_descriptor(input, type);
    forge_message(&forged, input);
    bool streamed = flags & MU_FLAG_STREAMED;
    unsigned following = streamed ? fuzz_below(input, 3) : 0;
    if (streamed && !following && fuzz_rarely(input))
        forged.message.body_size = (size_t)1 << fuzz_below(input, 48); /* only a promise */
    REQUIRE(mu_descriptor_measure(&descriptor, &forged.message, &error) == MUSTER_OK);
    size_t size = descriptor.size + (streamed ? 0 : descriptor.payload_size);
    mu_descriptor_encode(&descriptor, type, &forged.message, add_frame(type, flags, id, size));
    unsigned stream = type == MU_FRAME_REPLY ? MU_FLAG_REPLY : 0;
    if (following >= 1)
        add_frame(MU_FRAME_DATA, stream, id, descriptor.payload_size);
    if (following >= 2)
        add_frame(MU_FRAME_END, stream, id, 0);
}

fuzz_input forge_frames(fuzz_input *input) {
    unsigned choice = fuzz_below(input, 2 * (size_t)MU_FRAME_FAREWELL);
    mu_frame_type type = MU_FRAME_REQUEST + (choice < MU_FRAME_FAREWELL ? choice : choice % 2);
    unsigned flags = fuzz_byte(input);
    uint64_t id = fuzz_number(input);
    output_size = 0;
    if (type == MU_FRAME_REQUEST || type == MU_FRAME_REPLY)
        add_message(input, type, flags, id);
    else
        add_frame(type, flags, id, type == MU_FRAME_DATA ? choose_size(input) : 0);
    fuzz_damage(input, output, output_size);
    return (fuzz_input){output, output_size};
}
