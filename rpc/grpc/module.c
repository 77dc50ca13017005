/* The module's one entry point. */
#include "rpc/grpc/module.h"

#include <string.h>

#include "rpc/base/module.h"
#include "rpc/grpc/credentials.h"
#include "rpc/grpc/dial.h"
#include "rpc/grpc/listen.h"
#include "rpc/grpc/server.h"

const mu_grpc_host *mu_host;

static bool diagnose(const mu_settings *settings, const mu_address *address, mu_error *error) {
    mu_endpoint endpoint;
    mu_address_to_endpoint(address, &endpoint);
    mu_credentials *credentials = mu_credentials_new(settings, MU_CREDENTIALS_JOB, error);
    bool found =
        !credentials || mu_credentials_diagnose(credentials, address, endpoint.host, error);
    mu_credentials_free(credentials);
    return found;
}

const void *muster_module(const char **version, const void *host) {
    static const mu_grpc_module table = {
        .listen = mu_grpc_listen,
        .dial = mu_grpc_dial,
        .ends = mu_grpc_ends,
        .diagnose = diagnose,
        .server = &mu_grpc_server_table,
    };
    bool same = strcmp(*version, MU_VERSION) == 0;
    *version = MU_VERSION;
    if (!same)
        return NULL;
    mu_host = host;
    return &table;
}
