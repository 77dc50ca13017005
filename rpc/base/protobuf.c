#include "rpc/base/protobuf.h"

#include <stdlib.h>

static void *allocate(void *no_memory, size_t size) {
    void *memory = malloc(size);
    if (!memory && no_memory)
        *(bool *)no_memory = true;
    return memory;
}

static void release(void *context, void *memory) {
    free(memory);
}

ProtobufCAllocator mu_protobuf_allocator = {.alloc = allocate, .free = release};

void *mu_protobuf_unpack(const ProtobufCMessageDescriptor *type, const void *bytes, size_t size,
                         bool *no_memory) {
    ProtobufCAllocator allocator = mu_protobuf_allocator;
    allocator.allocator_data = no_memory;
    *no_memory = false;
    return protobuf_c_message_unpack(type, &allocator, size, bytes);
}
