/* Hosting a store. Rank 0, `muster run` and `muster store serve` all do it through these. */
#ifndef MUSTER_STORE_SERVER_H
#define MUSTER_STORE_SERVER_H

#include <muster/options.h>

typedef struct muster_store_server muster_store_server;

/* Listens at `url` (tcp://, grpc:// or grpcs://HOST:PORT; port 0 picks one) and serves on a thread
 * of its own. Raises the soft descriptor limit as far as its sessions need. Uses the options'
 * authentication, TLS and log settings. NULL on failure: MUSTER_CONFLICT if the port is taken,
 * MUSTER_UNREACHABLE if the address is not this host's. */
MUSTER_API muster_store_server *muster_store_server_start(const char *url,
                                                          const muster_options *options);

/* Where it listens, with the real port. Lives as long as the server. */
MUSTER_API const char *muster_store_server_url(const muster_store_server *server);

/* Blocks until no worker has a session, or fails with MUSTER_TIMED_OUT naming those that do. A
 * timeout of 0 is no limit. */
MUSTER_API muster_status muster_store_server_drain(muster_store_server *server, double timeout);

/* Closes every session and frees the server. NULL is ignored. */
MUSTER_API void muster_store_server_free(muster_store_server *server);

#endif
