/* IP addresses: resolving them, and telling what they are to this host. */
#ifndef MU_TRANSPORT_ADDRESS_H
#define MU_TRANSPORT_ADDRESS_H

#include <netinet/in.h>
#include <sys/socket.h>

#include "rpc/base/url.h"

/* An IPv4 or IPv6 address and port. One that is IPv4-mapped is always held as IPv4. */
typedef union mu_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} mu_address;

enum {
    MU_MAX_RESOLVED = 8
};

typedef struct mu_addresses {
    mu_address each[MU_MAX_RESOLVED];
    size_t count;
} mu_addresses;

/* The two ends of a worker's store connection, from which it works out what to advertise. */
typedef struct mu_route {
    mu_address local, remote;
    bool store_is_public; /* the store listens beyond loopback, however this worker reached it */
} mu_route;

/* Blocks on the resolver unless the host is numeric. Fails with MUSTER_UNREACHABLE. */
muster_status mu_address_resolve(const mu_endpoint *endpoint, mu_addresses *addresses,
                                 mu_error *error);

/* False unless the host is numeric. Never blocks. */
bool mu_address_from_endpoint(mu_address *address, const mu_endpoint *endpoint);

/* False unless it is IPv4 or IPv6. `from` may be NULL. */
bool mu_address_from_system(mu_address *address, const struct sockaddr *from);

void mu_address_to_endpoint(const mu_address *address, mu_endpoint *endpoint);

/* Writes HOST:PORT and returns `text`. */
const char *mu_address_format(const mu_address *address, char text[MU_ENDPOINT_TEXT_SIZE]);

socklen_t mu_address_size(const mu_address *address);
int mu_address_port(const mu_address *address);
void mu_address_set_port(mu_address *address, int port);

bool mu_address_same_host(const mu_address *a, const mu_address *b);
bool mu_address_is_loopback(const mu_address *address);
bool mu_address_is_link_local(const mu_address *address);
bool mu_address_is_wildcard(const mu_address *address);

/* By number or as "localhost", and not just by what a name resolves to. */
bool mu_endpoint_is_loopback(const mu_endpoint *endpoint);

/* Whether this host could listen on it. Sends nothing. */
bool mu_address_is_local(const mu_address *address);

/* The wildcard with this port. Listening on it takes both families where the host has both. */
mu_address mu_address_any(int port);

#endif
