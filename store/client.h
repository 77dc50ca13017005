/* The native store's client: a mu_store over any link. It reads no clock and has no thread, so a
 * simulator can run it. */
#ifndef MU_STORE_CLIENT_H
#define MU_STORE_CLIENT_H

#include "rpc/core/store.h"
#include "rpc/wire/handshake.h"

typedef struct mu_store_welcome {
    bool is_public;    /* the store listens beyond loopback */
    uint64_t identity; /* of this run of its server */
} mu_store_welcome;

/* The callbacks come from the loop, and may close the store but not free it. */
typedef struct mu_store_client_options {
    mu_agenda *agenda;
    const mu_token *token; /* must outlive the client */
    unsigned char nonce[MU_NONCE_SIZE];
    const char *job;
    mu_time liveness_timeout; /* or MU_NEVER */
    bool is_host;             /* the store lives in this worker, and ends with its run */

    /* Optional. The link has connected, though it is not yet known to what. */
    void (*on_connected)(mu_store *store, mu_link *link);

    /* One of these two comes, once, unless the store is closed first; the handshake has no deadline
     * of its own. Operations may be submitted from on_ready on. Another try may cure
     * MUSTER_DISCONNECTED, and MUSTER_SHUT_DOWN, which comes from a store that is about to end. */
    void (*on_ready)(mu_store *store, const mu_store_welcome *welcome);
    void (*on_failed)(mu_store *store, const mu_error *error);
    void *owner; /* the store's first */
} mu_store_client_options;

/* Takes the link, which may still be connecting. Without memory, closes it and returns NULL. */
mu_store *mu_store_client_new(mu_link *link, const mu_store_client_options *options);

/* After on_failed: whether what answered was no Muster store, of any version. */
bool mu_store_client_met_stranger(mu_store *store);

#endif
