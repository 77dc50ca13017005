/* The native store's server: the service with a thread, a loop and a listener of its own. These
 * functions are for any thread. */
#ifndef MU_STORE_SERVER_H
#define MU_STORE_SERVER_H

#include <muster/store_server.h>

#include "rpc/transport/address.h"
#include "rpc/wire/token.h"

/* As muster_store_server_start(). An empty host or a host name means every address of this host,
 * except that "localhost" means loopback. Blocks on the resolver. Copies the token, and keeps
 * nothing of the settings but their logger. */
muster_store_server *mu_server_start(mu_url_scheme scheme, const mu_endpoint *endpoint,
                                     const mu_token *token, const mu_settings *settings,
                                     mu_error *error);

int mu_server_port(const muster_store_server *server);

/* What its clients are told, to tell it from any other server. Never 0. */
uint64_t mu_server_identity(const muster_store_server *server);

/* True once no worker has a session. At the deadline, lists those that do. */
bool mu_server_drain(muster_store_server *server, mu_time deadline, char workers[MU_ERROR_SIZE]);

#endif
