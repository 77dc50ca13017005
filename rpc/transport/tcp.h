/* Links over TCP. */
#ifndef MU_TRANSPORT_TCP_H
#define MU_TRANSPORT_TCP_H

#include "rpc/transport/address.h"
#include "rpc/transport/loop.h"
#include "rpc/transport/transport.h"

typedef struct mu_tcp_options {
    mu_address listen;     /* its port is the first to try, or 0 for any */
    int last_port;         /* 0 to try just that one */
    mu_endpoint advertise; /* port 0 for the one listened on; an empty host gives "tcp://:PORT" */
    mu_address store;      /* the host that others mean by "tcp://:PORT" */
} mu_tcp_options;

/* NULL on failure: MUSTER_CONFLICT if the ports are taken, MUSTER_UNREACHABLE if the address is not
 * this host's. */
mu_transport *mu_tcp_listen(mu_loop *loop, const mu_tcp_options *options, mu_error *error);

/* Where it listens. */
mu_address mu_tcp_listening(const mu_transport *transport);

/* Dials without a transport, as a store's client does. Fails as mu_transport_ops.dial. */
mu_link *mu_tcp_dial(mu_loop *loop, const mu_address *address, mu_error *error);

/* The ends of a connected TCP link. */
void mu_tcp_ends(const mu_link *link, mu_address *local, mu_address *remote);

/* Frees the link, and gives its descriptor to the caller. */
int mu_tcp_detach(mu_link *link);

/* For any transport that runs over TCP: picks the URL with this scheme ("tcp://") from a peer's
 * address; and words the errno of a failure to listen. */
muster_status mu_tcp_find_target(const char *address, const char *scheme, const mu_address *store,
                                 mu_address *target, mu_error *error);
void mu_tcp_explain_listen(const mu_tcp_options *options, int number, mu_error *error);

#endif
