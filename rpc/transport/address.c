/* Conversions and tests on IP addresses. Keeps no state: any thread may call it. */
#include "rpc/transport/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static bool is_v4(const mu_address *address) {
    return address->any.sa_family == AF_INET;
}

socklen_t mu_address_size(const mu_address *address) {
    return is_v4(address) ? sizeof address->v4 : sizeof address->v6;
}

int mu_address_port(const mu_address *address) {
    return ntohs(is_v4(address) ? address->v4.sin_port : address->v6.sin6_port);
}

void mu_address_set_port(mu_address *address, int port) {
    *(is_v4(address) ? &address->v4.sin_port : &address->v6.sin6_port) = htons((uint16_t)port);
}

mu_address mu_address_any(int port) {
    return (mu_address){.v6 = {.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)}};
}

bool mu_address_from_system(mu_address *address, const struct sockaddr *from) {
    if (!from || (from->sa_family != AF_INET && from->sa_family != AF_INET6))
        return false;
    mu_address copy = {.v6 = {0}};
    memcpy(&copy, from, from->sa_family == AF_INET ? sizeof copy.v4 : sizeof copy.v6);
    if (!is_v4(&copy) && IN6_IS_ADDR_V4MAPPED(&copy.v6.sin6_addr))
        copy.v4 = (struct sockaddr_in){.sin_family = AF_INET,
                                       .sin_port = copy.v6.sin6_port,
                                       .sin_addr = {copy.v6.sin6_addr.s6_addr32[3]}};
    *address = copy;
    return true;
}

bool mu_address_from_endpoint(mu_address *address, const mu_endpoint *endpoint) {
    mu_address parsed = {.v6 = {0}};
    if (inet_pton(AF_INET, endpoint->host, &parsed.v4.sin_addr) == 1)
        parsed.any.sa_family = AF_INET;
    else if (inet_pton(AF_INET6, endpoint->host, &parsed.v6.sin6_addr) == 1)
        parsed.any.sa_family = AF_INET6;
    mu_address_set_port(&parsed, endpoint->port);
    return mu_address_from_system(address, &parsed.any);
}

void mu_address_to_endpoint(const mu_address *address, mu_endpoint *endpoint) {
    *endpoint = (mu_endpoint){.port = mu_address_port(address)};
    getnameinfo(&address->any, mu_address_size(address), endpoint->host, sizeof endpoint->host,
                NULL, 0, NI_NUMERICHOST);
}

const char *mu_address_format(const mu_address *address, char text[MU_ENDPOINT_TEXT_SIZE]) {
    mu_endpoint endpoint;
    mu_address_to_endpoint(address, &endpoint);
    return mu_endpoint_format(&endpoint, text);
}

static void add_unless_known(mu_addresses *addresses, const mu_address *address) {
    for (size_t i = 0; i < addresses->count; i++)
        if (mu_address_same_host(&addresses->each[i], address))
            return;
    if (addresses->count < MU_MAX_RESOLVED)
        addresses->each[addresses->count++] = *address;
}

muster_status mu_address_resolve(const mu_endpoint *endpoint, mu_addresses *addresses,
                                 mu_error *error) {
    addresses->count = mu_address_from_endpoint(&addresses->each[0], endpoint) ? 1 : 0;
    if (addresses->count)
        return MUSTER_OK;

    /* Not AI_ADDRCONFIG, which hides "localhost" from a host that has only loopback. */
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM};
    int result = getaddrinfo(endpoint->host, NULL, &hints, &found);
    if (result == 0) {
        for (const struct addrinfo *each = found; each; each = each->ai_next) {
            mu_address address;
            if (!mu_address_from_system(&address, each->ai_addr))
                continue;
            mu_address_set_port(&address, endpoint->port);
            add_unless_known(addresses, &address);
        }
        freeaddrinfo(found);
        if (addresses->count)
            return MUSTER_OK;
        result = EAI_NODATA;
    }
    return mu_error_set(error, MUSTER_UNREACHABLE, "cannot resolve \"%s\": %s", endpoint->host,
                        result == EAI_SYSTEM ? mu_strerror(errno) : gai_strerror(result));
}

bool mu_address_same_host(const mu_address *a, const mu_address *b) {
    if (a->any.sa_family != b->any.sa_family)
        return false;
    return is_v4(a) ? a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr
                    : IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
}

bool mu_address_is_loopback(const mu_address *address) {
    return is_v4(address) ? ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                          : IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

bool mu_endpoint_is_loopback(const mu_endpoint *endpoint) {
    mu_address address;
    if (mu_address_from_endpoint(&address, endpoint))
        return mu_address_is_loopback(&address);
    return strcasecmp(endpoint->host, "localhost") == 0;
}

bool mu_address_is_link_local(const mu_address *address) {
    return is_v4(address) ? ntohl(address->v4.sin_addr.s_addr) >> 16 == (169 << 8 | 254)
                          : IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr);
}

bool mu_address_is_wildcard(const mu_address *address) {
    return is_v4(address) ? address->v4.sin_addr.s_addr == INADDR_ANY
                          : IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
}

bool mu_address_is_local(const mu_address *address) {
    if (mu_address_is_wildcard(address))
        return true;
    int descriptor = socket(address->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return false;
    mu_address trial = *address;
    mu_address_set_port(&trial, 0);
    bool local = bind(descriptor, &trial.any, mu_address_size(&trial)) == 0;
    close(descriptor);
    return local;
}
