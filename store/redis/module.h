/* What the library and the Redis module know of each other. See rpc/base/module.h. */
#ifndef MU_STORE_REDIS_MODULE_H
#define MU_STORE_REDIS_MODULE_H

#include "rpc/transport/address.h"
#include "rpc/transport/loop.h"
#include "store/client.h"

typedef struct mu_redis_options {
    mu_store_client_options client; /* its nonce names the session; its token is not used */
    mu_loop *loop;
    mu_address address;          /* for every connection after the first */
    const mu_redis_login *login; /* must outlive the session */
    bool is_public;              /* for the welcome */

    /* With no liveness timeout, how long a connection may stay down. */
    mu_time longest_outage;
} mu_redis_options;

typedef struct mu_redis_host {
    mu_link *(*dial)(mu_loop *loop, const mu_address *address, mu_error *error);
} mu_redis_host;

typedef struct mu_redis_module {
    /* As mu_store_client_new(), but what another try may cure is MUSTER_UNREACHABLE. */
    mu_store *(*open)(mu_link *link, const mu_redis_options *options);
} mu_redis_module;

/* In the library. Blocks the first time. */
const mu_redis_module *mu_redis_load(mu_error *error);

/* In the library, once that has succeeded: a session at this URL, over a link to one address of its
 * host. */
mu_store *mu_redis_open(mu_link *link, const mu_store_client_options *client, mu_loop *loop,
                        const mu_url *url, const mu_address *address);

/* In the module. */
extern const mu_redis_host *mu_lent;
mu_store *mu_redis_session_new(mu_link *link, const mu_redis_options *options);

#endif
