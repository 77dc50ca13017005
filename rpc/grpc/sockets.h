/* The sockets that gRPC makes, which it does not show. They are found among the process's
 * descriptors by their addresses. Any thread may call these. */
#ifndef MU_GRPC_SOCKETS_H
#define MU_GRPC_SOCKETS_H

#include "rpc/base/list.h"
#include "rpc/transport/address.h"

/* Stands for a listener and all that it has accepted, or else for connections to the address. */
typedef struct mu_grpc_sockets {
    mu_address address;
    bool listens;
    mu_list node;
} mu_grpc_sockets;

/* Between these, a forked child closes its copies. They would hide this process's death from its
 * peers, and keep its port. */
void mu_grpc_sockets_claim(mu_grpc_sockets *sockets);
void mu_grpc_sockets_disclaim(mu_grpc_sockets *sockets);

/* The listening descriptor, or one that is connected. -1 if there is none, or no /proc. */
int mu_grpc_sockets_find(const mu_grpc_sockets *sockets);

/* False unless it is an IP socket that has such an end. */
bool mu_grpc_socket_end(int descriptor, bool remote, mu_address *address);

/* Whether this many more descriptors, at most 8, could be opened now. If not, errno is set. */
bool mu_grpc_descriptors_free(int count);

#endif
