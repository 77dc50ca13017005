/* The allocator for unpacking protobuf messages. It is malloc, called from this library so that
 * whatever stands in for malloc here sees these allocations too. */
#ifndef MU_BASE_PROTOBUF_H
#define MU_BASE_PROTOBUF_H

#include <protobuf-c/protobuf-c.h>

extern ProtobufCAllocator mu_protobuf_allocator;

#endif
