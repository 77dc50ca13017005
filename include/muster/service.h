/* Typed services: what protoc-c generates from a `service` in a .proto file. muster.h leaves this
 * header out, since it needs protobuf-c's.
 *
 * Each method is an ordinary function named "/package.Service/Method", whose body is the packed
 * message. A received message is refused if it nests more than 100 deep, has more than 65,536
 * fields that its schema lacks, or has a NUL inside a string. */
#ifndef MUSTER_SERVICE_H
#define MUSTER_SERVICE_H

#include <protobuf-c/protobuf-c.h>

#include <muster/handler.h>

/* A .proto file and its imports, as a packed google.protobuf.FileDescriptorSet. For "a/b.proto",
 * CMake's muster_protobuf() declares `a_b_schema` in "a/b.schema.h". */
typedef struct muster_schema {
    const void *bytes;
    size_t size;
    uint64_t reserved[2];
} muster_schema;

typedef struct muster_service_options {
    /* Describes the service to the front door's reflection. It also shows which methods stream, and
     * those are refused; without it they pass for unary ones, since protoc-c does not tell. */
    const muster_schema *schema;

    /* Of every method. A serial method runs one call at a time, but beside the other methods. */
    muster_handler_mode mode;

    uint64_t reserved[6];
} muster_service_options;

/* Serves every method that is not NULL for the rest of the agent's life, or fails and serves none.
 * `service` is lent until the agent is freed. Does not block.
 *
 * A method's `closure_data` is its muster_request. The method answers exactly once, at once or
 * later and from any thread: through the closure, which copies the output, or with
 * muster_reply_error(). Only `on_cancel` needs muster_defer(). The input and the request live until
 * the method has both returned and answered, and any `on_cancel` has returned. */
MUSTER_API muster_status muster_register_service(muster_agent *agent, ProtobufCService *service,
                                                 const muster_service_options *options);

/* A service on a worker: pass `&stub.base` to the generated functions. A stub owns nothing and is
 * only read, while such a function runs, so it may be copied, changed between calls and shared
 * between threads.
 *
 * The closure, unless it is NULL, runs exactly once. Its output lives until it returns. A NULL
 * output is a failure, and muster_last_error() then says why. */
typedef struct muster_stub {
    ProtobufCService base;
    muster_agent *agent;
    const char *worker; /* not copied */
    double timeout;     /* the agent's call_timeout */

    /* By default a call blocks, and runs the closure before it returns. With this it returns at
     * once, and the closure runs on a handler thread; or before it returns, if it cannot start. */
    bool async;

    uint64_t reserved[6];
} muster_stub;

/* Contacts nobody and cannot fail: a bad argument fails the calls. */
MUSTER_API muster_stub muster_stub_for(muster_agent *agent, const char *worker,
                                       const ProtobufCServiceDescriptor *descriptor);

#endif
