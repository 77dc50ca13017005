#include "rpc/base/protobuf.h"

#include <stdlib.h>

static void *allocate(void *context, size_t size) {
    return malloc(size);
}

static void release(void *context, void *memory) {
    free(memory);
}

ProtobufCAllocator mu_protobuf_allocator = {.alloc = allocate, .free = release};
