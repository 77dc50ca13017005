#include "rpc/session/store_file.h"

#include <errno.h>
#include <ifaddrs.h>
#include <inttypes.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rpc/transport/address.h"

static void write_endpoint(FILE *file, const mu_settings *settings, mu_endpoint endpoint,
                           int port) {
    char text[MU_URL_TEXT_SIZE];
    endpoint.port = port;
    fprintf(file, "%s\n", mu_url_format(mu_default_store_scheme(settings), &endpoint, text));
}

/* Which address the others can reach is not known here, so they get all, and the identity tells
 * them when one leads somewhere else. */
static void write_addresses(FILE *file, const mu_settings *settings, int port) {
    if (*settings->advertise.host && !settings->venue.on_loopback)
        write_endpoint(file, settings, settings->advertise, port);
    struct ifaddrs *interfaces;
    if (settings->venue.on_loopback || getifaddrs(&interfaces) != 0) {
        write_endpoint(file, settings, (mu_endpoint){.host = "127.0.0.1"}, port);
        return;
    }
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        mu_address address;
        mu_endpoint endpoint;
        if (!(each->ifa_flags & IFF_UP) || !mu_address_from_system(&address, each->ifa_addr) ||
            mu_address_is_link_local(&address))
            continue;
        if (*settings->interface && strcmp(each->ifa_name, settings->interface) != 0)
            continue;
        mu_address_to_endpoint(&address, &endpoint);
        write_endpoint(file, settings, endpoint, port);
    }
    freeifaddrs(interfaces);
}

muster_status mu_store_file_publish(const mu_settings *settings, int port, uint64_t identity,
                                    mu_error *error) {
    const char *path = settings->store.path;
    char draft[PATH_MAX + 32];
    snprintf(draft, sizeof draft, "%s.%016" PRIx64, path, identity);
    FILE *file = fopen(draft, "wxe");
    if (file) {
        fprintf(file, "id %016" PRIx64 "\n", identity);
        write_addresses(file, settings, port);
    }
    if (file && fclose(file) == 0 && rename(draft, path) == 0)
        return MUSTER_OK;
    mu_error_set(error, MUSTER_SYSTEM,
                 "cannot write the file: %s; use a path in a directory that all workers share",
                 mu_strerror(errno));
    unlink(draft);
    return error->status;
}

muster_status mu_store_location_read_line(mu_store_location *location, char *line,
                                          mu_error *error) {
    mu_url url;
    line[strcspn(line, "\r\n")] = '\0';
    if (strncmp(line, "id ", 3) == 0) {
        location->identity = strtoull(line + 3, NULL, 16);
    } else if (mu_url_parse(&url, line, error) == MUSTER_OK && mu_url_has_endpoint(&url)) {
        location->scheme = url.scheme;
        location->endpoints[location->count++] = url.endpoint;
    } else if (*line) {
        return mu_error_set(error, MUSTER_UNREACHABLE, "the file holds no store's address");
    }
    return MUSTER_OK;
}

muster_status mu_store_file_read(const char *path, mu_store_location *location, mu_error *error) {
    location->count = 0;
    location->identity = 0;
    FILE *file = fopen(path, "re");
    if (!file && errno == ENOENT)
        return mu_error_set(error, MUSTER_UNREACHABLE, "rank 0 has not written the file yet");
    if (!file)
        return mu_error_set(error, MUSTER_UNREACHABLE, "cannot read the file: %s",
                            mu_strerror(errno));
    char line[2 * MU_ENDPOINT_TEXT_SIZE];
    muster_status status = MUSTER_OK;
    while (!status && location->count < MU_MAX_STORE_ENDPOINTS && fgets(line, sizeof line, file))
        status = mu_store_location_read_line(location, line, error);
    fclose(file);
    if (!status && !location->count)
        return mu_error_set(error, MUSTER_UNREACHABLE, "the file holds no store's address");
    return status;
}

void mu_store_file_remove(const char *path, uint64_t identity) {
    mu_store_location location;
    mu_error error;
    mu_store_file_read(path, &location, &error);
    if (location.identity == identity)
        unlink(path);
}
