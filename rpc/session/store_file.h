/* The file through which a store's host tells the other workers where it listens. It has a line
 * "id HEX", which may be left out, and a store URL on each further line. These functions block on
 * the file system and keep no state. */
#ifndef MU_SESSION_STORE_FILE_H
#define MU_SESSION_STORE_FILE_H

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

/* Adds what a line of the file says, and cuts its newline off. There must be room. */
muster_status mu_store_location_read_line(mu_store_location *location, char *line, mu_error *error);

/* Replaces the settings' store file in one step, listing the addresses of this host. */
muster_status mu_store_file_publish(const mu_settings *settings, int port, uint64_t identity,
                                    mu_error *error);

muster_status mu_store_file_read(const char *path, mu_store_location *location, mu_error *error);

/* Leaves alone a file that a later run has written. */
void mu_store_file_remove(const char *path, uint64_t identity);

#endif
