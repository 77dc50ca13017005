/* The transport: a gRPC server whose calls are links. Only the thread that holds the loop may touch
 * it. */
#ifndef MU_GRPC_LISTEN_H
#define MU_GRPC_LISTEN_H

#include "rpc/grpc/module.h"

/* As in mu_grpc_module. */
mu_transport *mu_grpc_listen(mu_loop *loop, const mu_tcp_options *options,
                             const mu_settings *settings, mu_address *listening, mu_error *error);

#endif
