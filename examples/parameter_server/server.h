/* The server: holds the first slice of the weights, hands out batches and decides each step. */
#ifndef SERVER_H
#define SERVER_H

#include "schedule.h"
#include "shard.h"

enum mode {
    MODE_SYNC,  /* one averaged step when every trainer has pushed */
    MODE_ASYNC, /* a step for each push, at once */
};

struct server;

/* These two say what went wrong if they fail. */
struct server *server_new(const struct shards *shards, const struct schedule *schedule,
                          enum mode mode);

/* Serves on the shards' joined agent, and returns with all the trained weights in their model. */
bool server_run(struct server *server);

/* Only after the agent has been freed, since its handlers use the server. NULL is ignored. */
void server_free(struct server *server);

#endif
