/* What carries the native store's bytes: TCP, or gRPC from its module. Whether that is under TLS is
 * up to the settings alone, so no URL can turn it off. Keeps no state. */
#ifndef MU_STORE_CARRIER_H
#define MU_STORE_CARRIER_H

#include "rpc/grpc/module.h"

/* The functions are those of mu_grpc_module, for the thread that holds the loop. */
typedef struct mu_carrier {
    __typeof__(((mu_grpc_module *)0)->listen) listen;
    __typeof__(((mu_grpc_module *)0)->dial) dial;
    __typeof__(((mu_grpc_module *)0)->ends) ends;
} mu_carrier;

/* May block, to load the module. */
muster_status mu_carrier_find(mu_carrier *carrier, mu_url_scheme scheme, mu_error *error);

/* A TLS server meets plain TCP with nothing but a hang-up. If that is what listens at this address,
 * says so with MUSTER_DENIED, and otherwise leaves the error alone. Blocks. */
void mu_carrier_suspect_tls(const mu_address *address, const mu_settings *settings,
                            mu_error *error);

#endif
