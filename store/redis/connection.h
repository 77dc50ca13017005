/* One connection to Redis: logging in, then commands out and replies in. hiredis encodes and
 * parses, and a mu_link does the I/O. Only the thread that holds the loop may touch it. */
#ifndef MU_STORE_REDIS_CONNECTION_H
#define MU_STORE_REDIS_CONNECTION_H

#include <hiredis.h>

#include "rpc/base/agenda.h"
#include "rpc/base/url.h"
#include "rpc/transport/transport.h"

typedef struct mu_redis_connection mu_redis_connection;

/* These come from the loop, and may close the connection but not open it. */
typedef struct mu_redis_connection_ops {
    void (*on_connected)(mu_redis_connection *connection); /* optional */
    void (*on_ready)(mu_redis_connection *connection);
    void (*on_reply)(mu_redis_connection *connection, const redisReply *reply); /* never an error */

    /* Another try may cure MUSTER_UNREACHABLE. The owner must close the connection. */
    void (*on_failure)(mu_redis_connection *connection, const mu_error *error);
} mu_redis_connection_ops;

typedef enum mu_redis_step {
    MU_REDIS_CLOSED,
    MU_REDIS_AUTHENTICATING,
    MU_REDIS_SELECTING,
    MU_REDIS_READY,
} mu_redis_step;

struct mu_redis_connection {
    const mu_redis_connection_ops *ops;
    mu_agenda *agenda;
    const mu_redis_login *login;
    bool heard; /* bytes have come since it became ready, or since the owner cleared this */

    mu_redis_step step;
    bool connected;
    mu_link *link;
    redisReader *reader;
    char *output;
    size_t output_start, output_end, output_capacity;
    bool lacks_memory; /* a command was dropped, so the connection fails with this turn */
    mu_action flush;
};

void mu_redis_connection_init(mu_redis_connection *connection, const mu_redis_connection_ops *ops,
                              mu_agenda *agenda, const mu_redis_login *login);

/* Takes the link, which may still be connecting. */
void mu_redis_connection_open(mu_redis_connection *connection, mu_link *link);

/* Each queues a command for the end of the turn: one that is encoded, or as redisFormatCommand().
 */
void mu_redis_send_encoded(mu_redis_connection *connection, const char *bytes, size_t size);
void mu_redis_send(mu_redis_connection *connection, const char *format, ...);

/* Sends what it can without waiting. Harmless if it is closed. */
void mu_redis_connection_close(mu_redis_connection *connection);

#endif
