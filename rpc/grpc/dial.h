/* The dialling end of links. Each has a channel of its own, so closing it closes its connection.
 * Only the thread that holds the loop may call these. */
#ifndef MU_GRPC_DIAL_H
#define MU_GRPC_DIAL_H

#include "rpc/grpc/credentials.h"
#include "rpc/grpc/pump.h"

/* What an owner's connections are made with. Those that linger keep it beyond the owner. */
typedef struct mu_site {
    mu_pump *pump;
    mu_credentials *credentials;
    unsigned holds;
} mu_site;

/* Acquires the loop's pump, which the caller releases, and has one hold. */
mu_site *mu_site_new(mu_loop *loop, const mu_settings *settings, mu_error *error);
void mu_site_drop(mu_site *site);

mu_link *mu_site_dial(mu_site *site, const mu_address *address, const char *name, mu_error *error);

/* As in mu_grpc_module. */
mu_link *mu_grpc_dial(mu_loop *loop, const mu_address *address, const char *name,
                      const mu_settings *settings, mu_error *error);
void mu_grpc_ends(const mu_link *link, mu_address *local, mu_address *remote);

#endif
