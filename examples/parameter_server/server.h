/* The server: owns the weights, hands out the batches and applies the gradients. */
#ifndef SERVER_H
#define SERVER_H

#include <muster/muster.h>

#include "model.h"

enum mode {
    MODE_SYNC,  /* one averaged step when every trainer has pushed */
    MODE_ASYNC, /* a step for each push, at once */
};

struct schedule {
    enum mode mode;
    size_t epochs;
    size_t batch; /* examples for one trainer at a time */
    double rate;  /* the first step's size, which falls steadily to zero */
    size_t seed;
};

struct server;

/* These two say what went wrong if they fail. */
struct server *server_new(struct model *model, const struct schedule *schedule);

/* Serves on a joined agent, and returns when the model is trained. */
bool server_run(struct server *server, muster_agent *agent);

/* Only after the agent has been freed, since its handlers use the server. NULL is ignored. */
void server_free(struct server *server);

#endif
