/* Links within one host: a Unix socket, and rings of shared memory while traffic warrants them. */
#ifndef MU_TRANSPORT_SHM_H
#define MU_TRANSPORT_SHM_H

#include "rpc/transport/loop.h"
#include "rpc/transport/transport.h"

/* Listens under a name made from `incarnation`. NULL on failure, as when this process cannot have
 * sealed shared memory. A dial to another host fails at once, with MUSTER_UNREACHABLE. */
mu_transport *mu_shm_listen(mu_loop *loop, uint64_t incarnation, mu_error *error);

#endif
