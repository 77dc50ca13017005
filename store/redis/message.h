/* What the script tells a session, as lua/answers.lua writes it. Keeps no state. */
#ifndef MU_STORE_REDIS_MESSAGE_H
#define MU_STORE_REDIS_MESSAGE_H

#include <hiredis.h>

#include "rpc/core/store.h"

typedef enum mu_redis_message_kind {
    MU_REDIS_ANSWER,   /* to the request that is the subject */
    MU_REDIS_TICKET,   /* that request's answer will be the outcome of the topic in `number` */
    MU_REDIS_OUTCOME,  /* of the topic that is the subject */
    MU_REDIS_MEMBER,   /* news of one */
    MU_REDIS_REMINDER, /* asks for a heartbeat now */
    MU_REDIS_ECHO,     /* of a heartbeat */
} mu_redis_message_kind;

typedef struct mu_redis_message {
    mu_redis_message_kind kind;
    uint64_t subject;
    size_t size; /* as it travelled */
    mu_store_answer answer;
    redisReply *fields; /* which the answer points into */
} mu_redis_message;

/* Fails with MUSTER_PROTOCOL or MUSTER_NO_MEMORY. Either way the message must be destroyed. */
muster_status mu_redis_message_read(mu_redis_message *message, const char *bytes, size_t size);
void mu_redis_message_destroy(mu_redis_message *message);

/* Askers index what their kind of operation promises without counting it. */
bool mu_redis_message_fits(const mu_redis_message *message, const mu_store_operation *operation);

#endif
