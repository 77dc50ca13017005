/* A session's line to the script in Redis: requests go in order and take effect once, and messages
 * come in order and once, however often the connections under it drop. It also keeps the session's
 * lease. Only the thread that holds the loop may touch it.
 *
 * One connection carries requests, each kept until its receipt and sent again after a drop. The
 * other blocks on the session's streams, and goes on from its cursor. */
#ifndef MU_STORE_REDIS_LINE_H
#define MU_STORE_REDIS_LINE_H

#include "store/redis/connection.h"
#include "store/redis/message.h"
#include "store/redis/module.h"
#include "store/redis/request.h"

typedef struct mu_redis_line mu_redis_line;

/* These come from the loop, and may close the line. */
typedef struct mu_redis_line_ops {
    void (*on_connected)(mu_redis_line *line, mu_link *link);
    void (*on_open)(mu_redis_line *line);
    void (*on_message)(mu_redis_line *line, const mu_redis_message *message);

    /* The line carries no more. After MUSTER_TIMED_OUT, MUSTER_EXPELLED may follow. */
    void (*on_end)(mu_redis_line *line, const mu_error *error);
} mu_redis_line_ops;

typedef enum mu_redis_line_state {
    MU_LINE_OPENING,
    MU_LINE_OPEN,
    MU_LINE_SILENT, /* given up, but still dialling, to learn whether the job went on without it */
    MU_LINE_CLOSED,
} mu_redis_line_state;

struct mu_redis_line {
    const mu_redis_line_ops *ops;
    mu_redis_options options;
    mu_name job;
    mu_redis_line_state state;
    mu_redis_sender sender;
    mu_redis_receipt latest; /* of the last request that renewed the lease */

    mu_redis_connection requests, messages;
    mu_list unconfirmed; /* requests, oldest first */
    bool has_script;     /* on this connection for requests */
    bool is_woken;       /* the next reply on the other holds messages */
    size_t unreported;   /* bytes read since a request last told Redis of the cursor */

    mu_timer tick, sweep, redial;
    int silent_ticks;
    mu_time pause;
    mu_error obstacle; /* why the last connection failed, unless one has worked since */
};

/* Takes the link. */
void mu_redis_line_open(mu_redis_line *line, const mu_redis_line_ops *ops, mu_link *link,
                        const mu_redis_options *options);

/* Takes a request made with the line's sender. NULL is ignored. */
void mu_redis_line_send(mu_redis_line *line, mu_redis_request *request);

/* Ends the session in Redis too, if that can be said without waiting. May be repeated. */
void mu_redis_line_close(mu_redis_line *line);

#endif
