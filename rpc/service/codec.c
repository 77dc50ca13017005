#include "rpc/service/codec.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "rpc/base/protobuf.h"

/* A message that the walk is inside. */
typedef struct level {
    const ProtobufCMessageDescriptor *type;
    const uint8_t *start, *end;
    uint32_t highest_singular; /* the number of a message field that it has given */
} level;

/* One field on the wire. `size` is that of a length-prefixed value, which ends the field. */
typedef struct record {
    uint32_t number;
    unsigned wire_type;
    size_t size;
} record;

static bool read_varint(const uint8_t **at, const uint8_t *end, unsigned longest, uint64_t *value) {
    *value = 0;
    for (unsigned i = 0; i < longest && *at < end; i++) {
        uint8_t byte = *(*at)++;
        *value |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Tags and lengths that protobuf-c would cut to 32 bits are refused, so that it cannot find a field
 * where the walk found another. It lacks groups. */
static bool read_record(const uint8_t **at, const uint8_t *end, record *found) {
    uint64_t tag;
    uint64_t size;
    if (!read_varint(at, end, 5, &tag) || tag > UINT32_MAX || tag >> 3 == 0)
        return false;
    *found = (record){.number = (uint32_t)(tag >> 3), .wire_type = tag & 7};
    switch (found->wire_type) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        return read_varint(at, end, 10, &size);
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        size = 4;
        break;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        size = 8;
        break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        if (!read_varint(at, end, 5, &size) || size > INT_MAX)
            return false;
        found->size = size;
        break;
    default:
        return false;
    }
    if (size > (size_t)(end - *at))
        return false;
    *at += size;
    return true;
}

/* protoc-c leaves names out under `optimize_for = CODE_SIZE`. */
static const char *name_of(const ProtobufCMessageDescriptor *type) {
    return type->name ? type->name : "message";
}

/* Whether the field whose value starts at `value` has come before. Fields are usually in order, and
 * at worst there is one search for each that the type has. */
static bool comes_again(level *inside, uint32_t number, const uint8_t *value) {
    if (number > inside->highest_singular) {
        inside->highest_singular = number;
        return false;
    }
    record earlier;
    for (const uint8_t *at = inside->start; read_record(&at, inside->end, &earlier) && at < value;)
        if (earlier.number == number)
            return true;
    return false;
}

static muster_status check_field(level *inside, const ProtobufCFieldDescriptor *field,
                                 const uint8_t *value, size_t size, mu_error *error) {
    if (field->type == PROTOBUF_C_TYPE_STRING && memchr(value, 0, size))
        return mu_error_set(error, MUSTER_INVALID,
                            "field %u of a %s is a string with a NUL in it, which C would cut "
                            "short; declare it as bytes",
                            field->id, name_of(inside->type));
    if (field->type == PROTOBUF_C_TYPE_MESSAGE && field->label != PROTOBUF_C_LABEL_REPEATED &&
        comes_again(inside, field->id, value))
        return mu_error_set(error, MUSTER_INVALID,
                            "field %u of a %s is a singular message that comes twice, and "
                            "protobuf-c would lose part of it; merge the two before sending",
                            field->id, name_of(inside->type));
    return MUSTER_OK;
}

static muster_status walk(const ProtobufCMessageDescriptor *type, const uint8_t *bytes, size_t size,
                          mu_error *error) {
    level levels[MU_CODEC_MAX_DEPTH];
    level *inside = levels;
    *inside = (level){.type = type, .start = bytes, .end = bytes + size};
    size_t unknown = 0;
    for (const uint8_t *at = bytes; at < levels->end;) {
        while (at == inside->end)
            inside--;
        size_t offset = (size_t)(at - bytes);
        record found;
        if (!read_record(&at, inside->end, &found))
            return mu_error_set(error, MUSTER_INVALID,
                                "it is not a packed %s: the field at byte %zu is malformed",
                                name_of(type), offset);
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(inside->type, found.number);
        if (!field && ++unknown > MU_CODEC_MAX_UNKNOWN)
            return mu_error_set(error, MUSTER_TOO_LARGE,
                                "it has more than %d fields that this end's %s lacks; build both "
                                "ends from the same .proto file",
                                MU_CODEC_MAX_UNKNOWN, name_of(type));
        if (!field || found.wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
            continue;
        if (check_field(inside, field, at - found.size, found.size, error) != MUSTER_OK)
            return error->status;
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        if (inside == &levels[MU_CODEC_MAX_DEPTH - 1])
            return mu_error_set(error, MUSTER_TOO_LARGE,
                                "its messages nest more than %d deep; flatten the %s",
                                MU_CODEC_MAX_DEPTH, name_of(type));
        *++inside = (level){.type = field->descriptor, .start = at - found.size, .end = at};
        at = inside->start;
    }
    return MUSTER_OK;
}

/* protobuf-c fails alike for bad input and for lack of memory. */
typedef struct purse {
    size_t left;
    muster_status refusal;
} purse;

static void *allocate(void *context, size_t size) {
    purse *self = context;
    size_t cost = size + 2 * sizeof(void *); /* with the allocator's own share */
    if (cost > self->left) {
        self->refusal = MUSTER_TOO_LARGE;
        return NULL;
    }
    self->left -= cost;
    void *memory = mu_protobuf_allocator.alloc(NULL, size);
    if (!memory)
        self->refusal = MUSTER_NO_MEMORY;
    return memory;
}

void *mu_codec_unpack_within(const ProtobufCMessageDescriptor *type, const void *bytes, size_t size,
                             size_t *allowance, mu_error *error) {
    if (size && walk(type, bytes, size, error) != MUSTER_OK)
        return NULL;
    purse memory = {.left = *allowance};
    ProtobufCAllocator allocator = {allocate, mu_protobuf_allocator.free, &memory};
    void *message = protobuf_c_message_unpack(type, &allocator, size, bytes);
    if (message)
        *allowance = memory.left;
    else if (memory.refusal == MUSTER_NO_MEMORY)
        mu_error_no_memory(error);
    else if (memory.refusal == MUSTER_TOO_LARGE)
        mu_error_set(error, MUSTER_TOO_LARGE,
                     "the %s has too many fields to unpack in %zu MiB; send fewer at a time",
                     name_of(type), *allowance >> 20);
    else
        mu_error_set(error, MUSTER_INVALID,
                     "it is not a packed %s: a field has the wrong type, or a required one is "
                     "missing",
                     name_of(type));
    return message;
}

void *mu_codec_unpack(const ProtobufCMessageDescriptor *type, const void *bytes, size_t size,
                      mu_error *error) {
    return mu_codec_unpack_within(type, bytes, size, &(size_t){SIZE_MAX}, error);
}

void mu_codec_free(void *unpacked) {
    protobuf_c_message_free_unpacked(unpacked, &mu_protobuf_allocator);
}

muster_status mu_codec_pack(const ProtobufCMessageDescriptor *type, const ProtobufCMessage *message,
                            mu_packed *packed, mu_error *error) {
    packed->message = (muster_message){0};
    if (!message || message->descriptor != type)
        return mu_error_set(error, MUSTER_INVALID,
                            "it is not a %s; start one from its generated __INIT macro",
                            name_of(type));
    if (!protobuf_c_message_check(message))
        return mu_error_set(error, MUSTER_INVALID,
                            "the %s holds NULL where a value is needed, or a message that was not "
                            "started from its __INIT macro",
                            name_of(type));
    size_t size = protobuf_c_message_get_packed_size(message);
    if (size > INT_MAX)
        return mu_error_set(error, MUSTER_TOO_LARGE,
                            "the %s packs to %zu bytes, past protobuf's 2 GiB; send tensors with "
                            "muster_call() instead",
                            name_of(type), size);
    uint8_t *body = packed->small;
    if (size > sizeof packed->small) {
        body = malloc(size);
        if (!body)
            return mu_error_no_memory(error);
        packed->message = (muster_message){.release = free, .release_context = body};
    }
    packed->message.body = body;
    packed->message.body_size = protobuf_c_message_pack(message, body);
    return MUSTER_OK;
}

void mu_codec_discard(mu_packed *packed) {
    free(packed->message.release_context);
}
