/* Unpacking protobuf messages, on any thread. The allocator is malloc, called from this library so
 * that whatever stands in for malloc here sees these allocations too. */
#ifndef MU_BASE_PROTOBUF_H
#define MU_BASE_PROTOBUF_H

#include <stdbool.h>

#include <protobuf-c/protobuf-c.h>

extern ProtobufCAllocator mu_protobuf_allocator;

/* Free the result with mu_protobuf_allocator. If it is NULL, `no_memory` tells a lack of memory
 * here from a malformed message. */
void *mu_protobuf_unpack(const ProtobufCMessageDescriptor *type, const void *bytes, size_t size,
                         bool *no_memory);

#endif
