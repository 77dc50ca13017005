/* A listening socket from which a gRPC server is handed connections a few at a time, so that the
 * rest wait in the kernel's backlog and cost no descriptor. gRPC allows this only for plain text.
 * Only the thread that holds the loop may touch it. */
#ifndef MU_GRPC_GATE_H
#define MU_GRPC_GATE_H

#include "rpc/grpc/grpc.h"
#include "rpc/grpc/module.h"

typedef struct mu_gate mu_gate;

/* Fails as mu_tcp_listen(). `on_shortage` comes when a connection waits and cannot be taken. */
mu_gate *mu_gate_open(mu_loop *loop, const mu_tcp_options *options, mu_address *listening,
                      void (*on_shortage)(void *owner), void *owner, mu_error *error);
void mu_gate_close(mu_gate *gate);

/* Comes before the loop's next turn. */
void mu_gate_serve(mu_gate *gate, grpc_server *server);

/* A connection has made its call, which now waits for an owner; and a call waits no longer. */
void mu_gate_note_call(mu_gate *gate);
void mu_gate_note_taken(mu_gate *gate);

/* Tries again, and says whether there is still a shortage, as mu_transport_ops.accept. */
muster_status mu_gate_retry(mu_gate *gate, mu_error *error);

#endif
