/* The calls that one grpc_server takes, each from its arrival to its end. server.h has the rules.
 */
#ifndef MU_GRPC_EXCHANGE_H
#define MU_GRPC_EXCHANGE_H

#include "rpc/grpc/grpc.h"
#include "rpc/grpc/server.h"

typedef struct mu_grpc_reception {
    grpc_server *server;
    grpc_completion_queue *completions;
    const mu_grpc_server_events *events;
    void *context;
    atomic_size_t references; /* one for each exchange, and its owner's */
    void (*on_deserted)(struct mu_grpc_reception *self);
} mu_grpc_reception;

/* Takes the next call, and so on until the server is shut down. */
void mu_grpc_reception_expect(mu_grpc_reception *self);
void mu_grpc_reception_release(mu_grpc_reception *self);

void mu_grpc_exchange_read(mu_grpc_exchange *exchange);
void mu_grpc_exchange_write(mu_grpc_exchange *exchange, mu_grpc_bytes message);
void mu_grpc_exchange_finish(mu_grpc_exchange *exchange, mu_grpc_bytes last,
                             const mu_grpc_outcome *outcome);

#endif
