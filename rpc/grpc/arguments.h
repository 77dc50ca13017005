/* The arguments of every channel and server. */
#ifndef MU_GRPC_ARGUMENTS_H
#define MU_GRPC_ARGUMENTS_H

#include "rpc/grpc/grpc.h"

/* Points into itself, so it is never copied. Strings are borrowed until gRPC has been given `all`.
 */
typedef struct mu_grpc_arguments {
    grpc_channel_args all;
    grpc_arg each[24];
} mu_grpc_arguments;

/* No proxy, no sharing of a port or a connection, no retries, and this limit on what is received.
 */
void mu_grpc_arguments_init(mu_grpc_arguments *arguments, size_t max_message_size);

void mu_grpc_arguments_add(mu_grpc_arguments *arguments, const char *key, int value);
void mu_grpc_arguments_add_pointer(mu_grpc_arguments *arguments, const char *key, void *value,
                                   const grpc_arg_pointer_vtable *vtable);

#endif
