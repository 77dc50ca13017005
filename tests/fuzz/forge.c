#include "tests/fuzz/forge.h"

#include "rpc/reference/holder.h"
#include "tests/fuzz/network.h"

/* Bits of a flags byte that mean nothing in a message, and so can ask for more. */
enum {
    WITH_NOTE = MU_FLAG_REPLY,
    WITH_CARGO = MU_FLAG_ABORTED,
    WITH_OBJECTS = MU_FLAG_EXPIRED,

    OBJECT_IDS = 4, /* so few that frames often mean the same object */
};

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

/* Each of these two replaces the body. */

static void add_note(fuzz_input *input, mu_descriptor *descriptor, muster_message *message) {
    static const char *const functions[] = {MU_REFERENCE_HOLD, MU_REFERENCE_DROP,
                                            MU_REFERENCE_FAIL, MU_REFERENCE_CONFIRM,
                                            MU_REFERENCE_WAIT, MU_REFERENCE_FETCH};
    static unsigned char note[MU_NOTE_TEXT + 8];
    descriptor->function = FUZZ_PICK(input, functions);
    descriptor->function_size = strlen(descriptor->function);
    mu_put64(note + MU_NOTE_ID, fuzz_below(input, OBJECT_IDS));
    memset(note + MU_NOTE_STATUS, (int)fuzz_byte(input), sizeof note - MU_NOTE_STATUS);
    message->body = note;
    message->body_size = fuzz_rarely(input) ? fuzz_below(input, sizeof note) : sizeof note;
}

static void add_cargo(fuzz_input *input, muster_message *message) {
    static const char *const owners[] = {"self", "a", "b", "nobody", ""};
    static unsigned char body[2][MUSTER_REFERENCE_SIZE];
    mu_mark mark = mu_mark_derive(&fuzz_token, FUZZ_JOB);
    for (size_t i = 0; i < mu_countof(body); i++) {
        uint64_t id = fuzz_below(input, OBJECT_IDS);
        mu_reference_encode(&mark, id, FUZZ_PICK(input, owners), body[i]);
    }
    message->body = body;
    message->body_size = sizeof body - fuzz_rarely(input);
}

/* Gives the flags that they need. */
static unsigned add_references(fuzz_input *input, unsigned wanted, mu_descriptor *descriptor,
                               muster_message *message) {
    if ((wanted & WITH_NOTE) && descriptor->function)
        add_note(input, descriptor, message);
    if (wanted & WITH_CARGO)
        add_cargo(input, message);
    if ((wanted & WITH_OBJECTS) && descriptor->function) {
        descriptor->has_objects = true;
        descriptor->subject = fuzz_below(input, OBJECT_IDS);
        descriptor->result = fuzz_below(input, OBJECT_IDS);
    }
    return (wanted & WITH_CARGO ? MU_FLAG_CARGO : 0) |
           (wanted & WITH_OBJECTS ? MU_FLAG_OBJECTS : 0);
}

static void add_message(fuzz_input *input, mu_frame_type type, unsigned flags, uint64_t id) {
    forged_message forged;
    mu_error error;
    mu_descriptor descriptor = choose_descriptor(input, type);
    forge_message(&forged, input);
    flags |= add_references(input, flags, &descriptor, &forged.message);
    bool streamed = flags & MU_FLAG_STREAMED;
    unsigned following = streamed ? fuzz_below(input, 3) : 0;
    if (streamed && !following && fuzz_rarely(input))
        forged.message.body_size = (size_t)1 << fuzz_below(input, 48); /* only a promise */
    REQUIRE(mu_descriptor_measure(&descriptor, &forged.message, &error) == MUSTER_OK);
    size_t size = descriptor.size + (streamed ? 0 : descriptor.payload_size);
    unsigned char *contents = add_frame(type, flags, id, size);
    mu_descriptor_encode(&descriptor, type, &forged.message, contents);
    if (!streamed)
        memcpy(contents + descriptor.size, forged.message.body, forged.message.body_size);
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
