/* An agent's transport: those that its settings allow behind one interface, with each dial going by
 * the best that reaches the peer. */
#ifndef MU_TRANSPORT_SELECTOR_H
#define MU_TRANSPORT_SELECTOR_H

#include "rpc/base/settings.h"
#include "rpc/transport/address.h"
#include "rpc/transport/loop.h"
#include "rpc/transport/transport.h"

/* Listens and works out the address to advertise. `incarnation` makes same-host names unique. May
 * block to resolve an advertised host name. NULL on failure. */
mu_transport *mu_selector_open(mu_loop *loop, const mu_settings *settings, const mu_route *route,
                               uint64_t incarnation, mu_error *error);

#endif
