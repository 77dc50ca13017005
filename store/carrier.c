#include "store/carrier.h"

#include "store/redis/module.h"

static mu_transport *listen_by_tcp(mu_loop *loop, const mu_tcp_options *options,
                                   const mu_settings *settings, mu_address *listening,
                                   mu_error *error) {
    mu_transport *transport = mu_tcp_listen(loop, options, error);
    if (transport)
        *listening = mu_tcp_listening(transport);
    return transport;
}

static mu_link *dial_by_tcp(mu_loop *loop, const mu_address *address, const char *name,
                            const mu_settings *settings, mu_error *error) {
    return mu_tcp_dial(loop, address, error);
}

muster_status mu_carrier_find(mu_carrier *carrier, mu_url_scheme scheme, mu_error *error) {
    if (scheme == MU_URL_REDIS && !mu_redis_load(error))
        return error->status;
    if (scheme == MU_URL_TCP || scheme == MU_URL_REDIS) {
        *carrier = (mu_carrier){listen_by_tcp, dial_by_tcp, mu_tcp_ends};
        return MUSTER_OK;
    }
    const mu_grpc_module *grpc = mu_grpc_load(error);
    if (!grpc)
        return error->status;
    *carrier = (mu_carrier){grpc->listen, grpc->dial, grpc->ends};
    return MUSTER_OK;
}

void mu_carrier_suspect_tls(const mu_address *address, const mu_settings *settings,
                            mu_error *error) {
    mu_error finding;
    const mu_grpc_module *grpc = mu_grpc_load(&finding);
    if (grpc && grpc->diagnose(settings, address, &finding) && finding.status == MUSTER_DENIED)
        *error = finding;
}
