/* The module's one entry point. */
#include "store/redis/module.h"

#include <string.h>

#include "rpc/base/module.h"

const mu_redis_host *mu_lent;

const void *muster_module(const char **version, const void *host) {
    static const mu_redis_module table = {.open = mu_redis_session_new};
    if (strcmp(*version, MU_VERSION) == 0)
        mu_lent = host;
    *version = MU_VERSION;
    return mu_lent ? &table : NULL;
}
