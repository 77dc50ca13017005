/* Where a worker listens for TCP and what it tells others, from its settings and its way to the
 * store. */
#ifndef MU_TRANSPORT_ADVERTISE_H
#define MU_TRANSPORT_ADVERTISE_H

#include "rpc/base/settings.h"
#include "rpc/transport/tcp.h"

/* Sends nothing, but may block to resolve an advertised host name. */
muster_status mu_advertise_choose(mu_tcp_options *options, const mu_settings *settings,
                                  const mu_route *route, mu_error *error);

#endif
