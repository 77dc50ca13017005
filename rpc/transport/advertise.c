/* Chooses a worker's TCP address; docs/transports.md has the rules as a table. Keeps no state: any
 * thread may call it. */
#include "rpc/transport/advertise.h"

#include <errno.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <string.h>

#include "rpc/transport/socket.h"

static bool stays_on_loopback(const mu_route *route) {
    return mu_address_is_loopback(&route->remote) && !route->store_is_public;
}

/* Other hosts may know this one by any of its addresses, or by one that it does not know. */
static bool shares_host_with_public_store(const mu_route *route) {
    if (mu_address_is_loopback(&route->remote))
        return route->store_is_public;
    return mu_address_same_host(&route->local, &route->remote);
}

/* Higher is better: first one that reaches as far as the job does, then the store's family, which
 * the other workers are known to have. */
static int merit(const mu_address *address, const mu_route *route) {
    return 1 + 2 * (mu_address_is_loopback(address) == stays_on_loopback(route)) +
           (address->any.sa_family == route->local.any.sa_family);
}

static void advertise_host(mu_tcp_options *options, const mu_address *address) {
    mu_address_to_endpoint(address, &options->advertise);
    char *host = options->advertise.host;
    host[strcspn(host, "%")] = '\0'; /* a zone means nothing on another host */
}

static bool is_first_of_its_name(const struct ifaddrs *all, const struct ifaddrs *entry) {
    while (strcmp(all->ifa_name, entry->ifa_name) != 0)
        all = all->ifa_next;
    return all == entry;
}

static muster_status refuse_interface(const struct ifaddrs *all, const char *name,
                                      mu_error *error) {
    char names[MU_ERROR_SIZE] = "";
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        if (strcmp(each->ifa_name, name) == 0)
            return mu_error_set(error, MUSTER_INVALID,
                                "interface \"%s\" has no address, or only link-local ones; set "
                                "MUSTER_INTERFACE to another, or unset it",
                                name);
        size_t used = strlen(names);
        if (is_first_of_its_name(all, each))
            snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", each->ifa_name);
    }
    return mu_error_set(error, MUSTER_INVALID,
                        "this host has no interface \"%s\"; unset MUSTER_INTERFACE, or set it to "
                        "one of: %s",
                        name, names);
}

static muster_status find_interface(mu_address *found, const char *name, const mu_route *route,
                                    mu_error *error) {
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0) {
        mu_socket_error(error, errno, MUSTER_SYSTEM);
        return mu_error_wrap(error, "cannot list the network interfaces");
    }
    int best = 0;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        mu_address address;
        if (strcmp(each->ifa_name, name) == 0 && mu_address_from_system(&address, each->ifa_addr) &&
            !mu_address_is_link_local(&address) && merit(&address, route) > best) {
            best = merit(&address, route);
            *found = address;
        }
    }
    muster_status status = best ? MUSTER_OK : refuse_interface(all, name, error);
    freeifaddrs(all);
    return status;
}

static muster_status resolve_advertised(mu_address *found, const mu_endpoint *advertise,
                                        const mu_route *route, mu_error *error) {
    mu_addresses addresses;
    if (mu_address_resolve(advertise, &addresses, error) != MUSTER_OK)
        return error->status;
    *found = addresses.each[0];
    for (size_t i = 1; i < addresses.count; i++)
        if (!mu_address_is_link_local(&addresses.each[i]) &&
            (mu_address_is_link_local(found) ||
             merit(&addresses.each[i], route) > merit(found, route)))
            *found = addresses.each[i];

    if (mu_address_is_wildcard(found))
        return mu_error_set(error, MUSTER_INVALID,
                            "others cannot dial a wildcard; give an address of this host");
    mu_address numeric;
    if (mu_address_is_loopback(found) && !mu_address_is_loopback(&route->remote) &&
        !mu_address_from_endpoint(&numeric, advertise))
        return mu_error_set(error, MUSTER_INVALID,
                            "here that name means loopback, which other hosts cannot reach; give "
                            "the address itself");
    return MUSTER_OK;
}

muster_status mu_advertise_choose(mu_tcp_options *options, const mu_settings *settings,
                                  const mu_route *route, mu_error *error) {
    *options = (mu_tcp_options){
        .listen = route->local, .last_port = settings->last_port, .store = route->remote};
    if (*settings->interface &&
        find_interface(&options->listen, settings->interface, route, error) != MUSTER_OK)
        return error->status;

    if (*settings->advertise.host) {
        mu_address advertised;
        if (resolve_advertised(&advertised, &settings->advertise, route, error) != MUSTER_OK)
            return mu_error_wrap(error, "cannot advertise \"%s\" (MUSTER_ADVERTISE)",
                                 settings->advertise.host);
        advertise_host(options, &advertised);
        /* A port mapping may deliver to any address of this host. */
        bool loopback = stays_on_loopback(route) && mu_address_is_loopback(&advertised);
        if (!*settings->interface)
            options->listen = loopback ? advertised : mu_address_any(0);
    } else if (!*settings->interface && shares_host_with_public_store(route)) {
        options->listen = mu_address_any(0);
    } else {
        advertise_host(options, &options->listen);
    }

    /* With no range given, nothing could be mapping an advertised port to a random one. */
    options->advertise.port = settings->advertise.port;
    mu_address_set_port(&options->listen,
                        settings->first_port ? settings->first_port : settings->advertise.port);
    return MUSTER_OK;
}
