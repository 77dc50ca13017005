/* The library's side of the Redis module. Any thread may load it. */
#include "rpc/base/module.h"
#include "rpc/transport/tcp.h"
#include "store/redis/module.h"

#define LONGEST_OUTAGE (30 * MU_SECOND)

static const mu_redis_host host = {.dial = mu_tcp_dial};
static mu_module module = {.name = "redis", .option = "MUSTER_WITH_REDIS", .host = &host};

const mu_redis_module *mu_redis_load(mu_error *error) {
    return mu_module_load(&module, error);
}

/* Redis does not say where it listens. One known by a host name is taken to serve other hosts, even
 * where the name resolves to loopback. */
mu_store *mu_redis_open(mu_link *link, const mu_store_client_options *client, mu_loop *loop,
                        const mu_url *url, const mu_address *address) {
    mu_error unused;
    return mu_redis_load(&unused)->open(
        link, &(mu_redis_options){.client = *client,
                                  .loop = loop,
                                  .address = *address,
                                  .login = &url->login,
                                  .is_public = !mu_endpoint_is_loopback(&url->endpoint),
                                  .longest_outage = LONGEST_OUTAGE});
}
