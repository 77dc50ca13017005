#include "rpc/wire/descriptor.h"

#include <inttypes.h>

#include <muster/job.h>

/* Offsets in the fixed part, where requests and replies share three fields, and in a tensor. */
enum {
    BODY_SIZE = 0,
    TIMEOUT = 8,
    CODE = 8,
    TENSOR_COUNT = 16,
    FUNCTION_SIZE = 18,
    STATUS = 18,
    CHAIN_LENGTH = 19,
    DELIVERY = 19,
    FIXED_SIZE = 20,

    TENSOR_SIZE = 0,
    TENSOR_DTYPE = 8,
    TENSOR_DEVICE = 12,
    TENSOR_DIMENSIONS = 13,
    TENSOR_FIXED_SIZE = 14,

    WORD = 8,
    OBJECTS_SIZE = 2 * WORD,
};

/* Far above any memory, and low enough that sums of sizes cannot overflow. */
#define MOST_BYTES ((uint64_t)1 << 47)

static muster_status check_shape(const muster_tensor *tensor, mu_error *error) {
    uint64_t bits = (uint64_t)MUSTER_DTYPE_BITS(tensor->dtype) * MUSTER_DTYPE_LANES(tensor->dtype);
    if (tensor->dtype != MUSTER_BYTES && !bits)
        return mu_error_set(error, MUSTER_INVALID,
                            "its dtype has no bits or no lanes; use MUSTER_FLOAT32 or the like");
    if (!tensor->dimensions) {
        if (bits >= 8 && bits % 8 == 0 && tensor->size % (bits / 8))
            return mu_error_set(error, MUSTER_INVALID,
                                "its %zu bytes are no whole number of %" PRIu64 "-bit elements",
                                tensor->size, bits);
        return MUSTER_OK;
    }
    uint64_t total = bits;
    for (int i = 0; i < tensor->dimensions; i++) {
        if (tensor->shape[i] < 0)
            return mu_error_set(error, MUSTER_INVALID, "extent %d of its shape is negative", i);
        if (__builtin_mul_overflow(total, (uint64_t)tensor->shape[i], &total))
            total = UINT64_MAX;
    }
    total = total / 8 + (total % 8 != 0);
    if (bits && total != tensor->size)
        return mu_error_set(error, MUSTER_INVALID,
                            "its size is %zu bytes, but its shape and dtype make %" PRIu64,
                            tensor->size, total);
    return MUSTER_OK;
}

static muster_status check_tensor(const muster_tensor *tensor, mu_error *error) {
    if (tensor->device && tensor->device != MUSTER_DEVICE_CPU)
        return mu_error_set(error, MUSTER_INVALID,
                            "it is not in CPU memory (DLPack device type %d); copy it there first",
                            tensor->device);
    if (tensor->dimensions < 0 || tensor->dimensions > MUSTER_MAX_DIMENSIONS)
        return mu_error_set(error, MUSTER_INVALID, "it has %d dimensions; use 0 to %d",
                            tensor->dimensions, MUSTER_MAX_DIMENSIONS);
    if (tensor->dimensions && !tensor->shape)
        return mu_error_set(error, MUSTER_INVALID, "it has dimensions, but its shape is NULL");
    if (tensor->size > MOST_BYTES)
        return mu_error_set(error, MUSTER_TOO_LARGE, "it claims %zu bytes", tensor->size);
    return check_shape(tensor, error);
}

static muster_status measure_tensor(mu_descriptor *descriptor, const muster_tensor *tensor,
                                    mu_error *error) {
    if (tensor->reserved[0] | tensor->reserved[1] | tensor->reserved[2])
        return mu_error_set(error, MUSTER_INVALID, "its reserved words are not zero");
    if (tensor->size && !tensor->data)
        return mu_error_set(error, MUSTER_INVALID, "it has a size, but its data is NULL");
    if (check_tensor(tensor, error) != MUSTER_OK)
        return error->status;
    descriptor->size += TENSOR_FIXED_SIZE + WORD * (size_t)tensor->dimensions;
    descriptor->payload_size += tensor->size;
    return MUSTER_OK;
}

static size_t size_before_tensors(const mu_descriptor *descriptor) {
    return FIXED_SIZE + descriptor->function_size + WORD * descriptor->chain_length +
           (descriptor->has_objects ? OBJECTS_SIZE : 0);
}

muster_status mu_descriptor_measure(mu_descriptor *descriptor, const muster_message *message,
                                    mu_error *error) {
    if (message->reserved[0] | message->reserved[1] | message->reserved[2])
        return mu_error_set(error, MUSTER_INVALID, "the message's reserved words are not zero");
    if (message->body_size && !message->body)
        return mu_error_set(error, MUSTER_INVALID, "the message has a body_size, but no body");
    if (message->tensor_count && !message->tensors)
        return mu_error_set(error, MUSTER_INVALID,
                            "the message has a tensor_count, but no tensors");
    if (message->tensor_count > MUSTER_MAX_TENSORS)
        return mu_error_set(error, MUSTER_TOO_LARGE, "the message has %zu tensors; the limit is %d",
                            message->tensor_count, MUSTER_MAX_TENSORS);
    if (message->body_size > MOST_BYTES)
        return mu_error_set(error, MUSTER_TOO_LARGE, "the message's body claims %zu bytes",
                            message->body_size);
    descriptor->size = size_before_tensors(descriptor);
    descriptor->payload_size = message->body_size;
    for (size_t i = 0; i < message->tensor_count; i++)
        if (measure_tensor(descriptor, &message->tensors[i], error) != MUSTER_OK)
            return mu_error_wrap(error, "tensor %zu", i);
    if (descriptor->size > MU_MAX_DESCRIPTOR)
        return mu_error_set(error, MUSTER_TOO_LARGE,
                            "describing the tensors takes %zu bytes; the limit is %d",
                            descriptor->size, MU_MAX_DESCRIPTOR);
    return MUSTER_OK;
}

static unsigned char *append(unsigned char *output, const void *bytes, size_t size) {
    if (size)
        memcpy(output, bytes, size);
    return output + size;
}

void mu_descriptor_encode(const mu_descriptor *descriptor, mu_frame_type type,
                          const muster_message *message, unsigned char *output) {
    mu_put64(output + BODY_SIZE, message->body_size);
    mu_put16(output + TENSOR_COUNT, (uint16_t)message->tensor_count);
    if (type == MU_FRAME_REQUEST) {
        mu_descriptor_set_timeout(output, descriptor->timeout);
        output[FUNCTION_SIZE] = (unsigned char)descriptor->function_size;
        output[CHAIN_LENGTH] = (unsigned char)descriptor->chain_length;
    } else {
        mu_put64(output + CODE, (uint32_t)descriptor->code);
        output[STATUS] = (unsigned char)descriptor->status;
        output[DELIVERY] = (unsigned char)descriptor->delivery;
    }
    output = append(output + FIXED_SIZE, descriptor->function, descriptor->function_size);
    output = append(output, descriptor->chain, WORD * descriptor->chain_length);
    if (descriptor->has_objects) {
        mu_put64(output, descriptor->subject);
        mu_put64(output + WORD, descriptor->result);
        output += OBJECTS_SIZE;
    }
    for (size_t i = 0; i < message->tensor_count; i++) {
        const muster_tensor *tensor = &message->tensors[i];
        mu_put64(output + TENSOR_SIZE, tensor->size);
        mu_put32(output + TENSOR_DTYPE, tensor->dtype);
        output[TENSOR_DEVICE] = MUSTER_DEVICE_CPU;
        output[TENSOR_DIMENSIONS] = (unsigned char)tensor->dimensions;
        output += TENSOR_FIXED_SIZE;
        for (int j = 0; j < tensor->dimensions; j++, output += WORD)
            mu_put64(output, (uint64_t)tensor->shape[j]);
    }
}

void mu_descriptor_set_timeout(unsigned char *encoded, int64_t timeout) {
    mu_put64(encoded + TIMEOUT, (uint64_t)timeout);
}

static const unsigned char *read_tensor(const unsigned char *input, muster_tensor *tensor,
                                        int64_t *extents) {
    *tensor = (muster_tensor){.size = mu_get64(input + TENSOR_SIZE),
                              .dtype = mu_get32(input + TENSOR_DTYPE),
                              .device = input[TENSOR_DEVICE],
                              .dimensions = input[TENSOR_DIMENSIONS],
                              .shape = input[TENSOR_DIMENSIONS] ? extents : NULL};
    input += TENSOR_FIXED_SIZE;
    for (int i = 0; i < tensor->dimensions; i++, input += WORD)
        extents[i] = (int64_t)mu_get64(input);
    return input;
}

static muster_status malformed(mu_error *error) {
    return mu_error_set(error, MUSTER_PROTOCOL, "a message's descriptor is malformed");
}

static muster_status decode_tensors(mu_descriptor *descriptor, const mu_frame *frame,
                                    mu_error *error) {
    for (size_t i = 0; i < descriptor->tensor_count; i++) {
        const unsigned char *input = frame->bytes + descriptor->size;
        descriptor->size += TENSOR_FIXED_SIZE;
        if (descriptor->size > frame->size)
            return malformed(error);
        descriptor->size += WORD * (size_t)input[TENSOR_DIMENSIONS];
        if (descriptor->size > frame->size)
            return malformed(error);
        muster_tensor tensor;
        int64_t extents[UINT8_MAX];
        read_tensor(input, &tensor, extents);
        if (check_tensor(&tensor, error) != MUSTER_OK)
            return malformed(error);
        descriptor->extent_count += (size_t)tensor.dimensions;
        descriptor->payload_size += tensor.size;
    }
    return MUSTER_OK;
}

muster_status mu_descriptor_decode(mu_descriptor *descriptor, const mu_frame *frame,
                                   mu_error *error) {
    const unsigned char *input = frame->bytes;
    if (frame->size < FIXED_SIZE)
        return malformed(error);
    *descriptor = (mu_descriptor){.body_size = mu_get64(input + BODY_SIZE),
                                  .has_cargo = frame->flags & MU_FLAG_CARGO,
                                  .tensor_count = mu_get16(input + TENSOR_COUNT)};
    if (frame->type == MU_FRAME_REQUEST) {
        descriptor->timeout = (int64_t)mu_get64(input + TIMEOUT);
        descriptor->function_size = input[FUNCTION_SIZE];
        descriptor->chain_length = input[CHAIN_LENGTH];
        descriptor->has_objects = frame->flags & MU_FLAG_OBJECTS;
    } else {
        descriptor->code = (int32_t)mu_get32(input + CODE);
        descriptor->status = mu_status_from_wire(input[STATUS]);
        descriptor->delivery = input[DELIVERY] ? MUSTER_MAY_HAVE_RUN : MUSTER_NOT_SENT;
    }
    descriptor->size = size_before_tensors(descriptor);
    descriptor->payload_size = descriptor->body_size;
    if (descriptor->size > frame->size || descriptor->function_size > MUSTER_MAX_NAME ||
        descriptor->timeout < 0 || descriptor->body_size > MOST_BYTES)
        return malformed(error);
    descriptor->function = (const char *)input + FIXED_SIZE;
    descriptor->chain = input + FIXED_SIZE + descriptor->function_size;
    descriptor->tensors = input + descriptor->size;
    if (descriptor->has_objects) {
        descriptor->subject = mu_get64(descriptor->tensors - OBJECTS_SIZE);
        descriptor->result = mu_get64(descriptor->tensors - WORD);
    }
    if (decode_tensors(descriptor, frame, error) != MUSTER_OK)
        return error->status;
    uint64_t inside = frame->flags & MU_FLAG_STREAMED ? 0 : descriptor->payload_size;
    return frame->size - descriptor->size == inside ? MUSTER_OK : malformed(error);
}

void mu_descriptor_read_tensors(const mu_descriptor *descriptor, muster_tensor *tensors,
                                int64_t *extents) {
    const unsigned char *input = descriptor->tensors;
    for (size_t i = 0; i < descriptor->tensor_count; i++) {
        input = read_tensor(input, &tensors[i], extents);
        extents += tensors[i].dimensions;
    }
}
