/* The native store's logic: serves sessions over the links that it is handed. It reads no clock and
 * has no thread, so a simulator can run it. It belongs to whichever thread runs its agenda. */
#ifndef MU_STORE_SERVICE_H
#define MU_STORE_SERVICE_H

#include "rpc/transport/transport.h"
#include "rpc/wire/token.h"

typedef struct mu_service mu_service;

/* What these point to must outlive the service. */
typedef struct mu_service_options {
    mu_agenda *agenda;
    const mu_token *token;
    const mu_logger *logger;
    void (*random)(void *context, void *bytes, size_t size); /* for nonces */
    void *random_context;
    bool is_public;            /* for clients: whether the links come from beyond loopback */
    uint64_t identity;         /* for clients: tells this service from others */
    mu_time handshake_timeout; /* 0 for 10 s */

    /* Optional. A job has gained its first member; and, unless that gave NULL, lost its last. */
    void *(*on_run)(void *context, const char *job);
    void (*on_run_end)(void *run);
    void *run_context;
} mu_service_options;

typedef struct mu_service_census {
    size_t links;
    size_t strangers; /* links that have not authenticated */
    size_t workers;   /* sessions that have joined a job, even if they have left it since */
} mu_service_census;

/* NULL for lack of memory. */
mu_service *mu_service_new(const mu_service_options *options);

/* Closes every link. Clients see the loss of the store, and no deaths. */
void mu_service_free(mu_service *service);

/* Takes an accepted link. Without memory it is closed, and the client tries again. */
void mu_service_accept(mu_service *service, mu_link *link);

/* Closes the oldest stranger's link, unless it has had too little time. True if it did. */
bool mu_service_make_room(mu_service *service);

/* Whether another stranger is within the limit, after making room if that is needed. */
bool mu_service_may_accept(mu_service *service);

mu_service_census mu_service_count(const mu_service *service);

/* Lists the workers that have a session, as in `"ps0" (rank 0), "ps1" (rank 1)`. */
void mu_service_name_workers(const mu_service *service, char text[MU_ERROR_SIZE]);

#endif
