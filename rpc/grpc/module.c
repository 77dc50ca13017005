/* The module's one entry point. */
#include "rpc/grpc/module.h"

#include <string.h>

#include "rpc/base/module.h"

const mu_grpc_host *mu_host;

const void *muster_module(const char **version, const void *host) {
    static const mu_grpc_module table = {
        .listen = NULL,
    };
    bool same = strcmp(*version, MU_VERSION) == 0;
    *version = MU_VERSION;
    if (!same)
        return NULL;
    mu_host = host;
    return &table;
}
