/* Requests to the script, lua/sessions.lua, and its receipts. Keeps no state. */
#ifndef MU_STORE_REDIS_REQUEST_H
#define MU_STORE_REDIS_REQUEST_H

#include <hiredis.h>

#include "rpc/core/store.h"

/* The number is the version of the keys' layout and of the script's interface. */
#define MU_REDIS_PREFIX "muster:1:{%s}:"

extern const unsigned char mu_redis_script[];

/* What each of a session's requests begins with. */
typedef struct mu_redis_sender {
    char digest[41]; /* of the script */
    char key[MUSTER_MAX_NAME + 32];
    char session[33];
    uint64_t serial; /* of the latest request, from 1 */
    uint64_t cursor; /* messages up to this one have been read */
} mu_redis_sender;

/* An encoded command, kept until its receipt comes. */
typedef struct mu_redis_request {
    mu_list node;
    char *bytes;
    size_t size;
} mu_redis_request;

/* Each gives the sender's next request, or NULL. The second is for the kinds that are no operation:
 * "OPEN", "BEAT", "CANCEL" and "CLOSE". */
mu_redis_request *mu_redis_request_for(mu_redis_sender *sender, const mu_store_operation *operation,
                                       mu_error *error);
mu_redis_request *mu_redis_request_new(mu_redis_sender *sender, const char *kind, const char *key,
                                       int64_t number);
void mu_redis_request_free(mu_redis_request *request);

typedef enum mu_redis_result {
    MU_REDIS_DONE,
    MU_REDIS_NO_SESSION,
    MU_REDIS_GAP, /* an earlier request is missing */
} mu_redis_result;

/* Times are milliseconds by Redis's clock. */
typedef struct mu_redis_receipt {
    mu_redis_result result;
    int64_t now;
    int64_t first_expiry; /* from now until the first of the job's leases runs out, or -1 */
    int64_t job;          /* tells this job's keys from those of one before or after; 0 if none */
    uint64_t since;       /* messages up to this one were before the session's time */
} mu_redis_receipt;

bool mu_redis_receipt_read(mu_redis_receipt *receipt, const redisReply *reply);

#endif
