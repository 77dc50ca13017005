/* The file through which a store's host tells the other workers where it listens. It has a line
 * "id HEX", which may be left out, and a store URL on each further line. These functions block on
 * the file system and keep no state. */
#ifndef MU_AGENT_STORE_FILE_H
#define MU_AGENT_STORE_FILE_H

#include "rpc/base/settings.h"

enum {
    MU_MAX_STORE_ENDPOINTS = 16
};

/* Where a store may be found. */
typedef struct mu_store_location {
    mu_url_scheme scheme;
    mu_endpoint endpoints[MU_MAX_STORE_ENDPOINTS];
    size_t count;
    uint64_t identity; /* of the server that is meant, or 0 for whichever answers */
} mu_store_location;

/* Of a store whose URL the user has not chosen. */
static inline mu_url_scheme mu_default_store_scheme(const mu_settings *settings) {
    return settings->tls ? MU_URL_GRPCS : MU_URL_TCP;
}

/* Replaces the settings' store file in one step, listing the addresses of this host. */
muster_status mu_store_file_publish(const mu_settings *settings, int port, uint64_t identity,
                                    mu_error *error);

muster_status mu_store_file_read(const char *path, mu_store_location *location, mu_error *error);

/* Leaves alone a file that a later run has written. */
void mu_store_file_remove(const char *path, uint64_t identity);

#endif
