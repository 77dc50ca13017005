/* The module's one entry point. */
#include "rpc/grpc/module.h"

#include <string.h>

#include "rpc/base/module.h"
#include "rpc/grpc/dial.h"
#include "rpc/grpc/listen.h"

const mu_grpc_host *mu_host;

const void *muster_module(const char **version, const void *host) {
    static const mu_grpc_module table = {
        .listen = mu_grpc_listen,
        .dial = mu_grpc_dial,
        .ends = mu_grpc_ends,
    };
    bool same = strcmp(*version, MU_VERSION) == 0;
    *version = MU_VERSION;
    if (!same)
        return NULL;
    mu_host = host;
    return &table;
}
