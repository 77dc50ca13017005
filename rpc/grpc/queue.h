/* A completion queue with a thread of its own, which runs each completion. */
#ifndef MU_GRPC_QUEUE_H
#define MU_GRPC_QUEUE_H

#include <stdbool.h>

#include "rpc/grpc/grpc.h"
#include "rpc/grpc/library.h"

/* Every tag given to gRPC is one of these, inside whatever it is about. */
typedef struct mu_grpc_tag {
    void (*done)(struct mu_grpc_tag *tag, bool ok);
} mu_grpc_tag;

static inline void mu_grpc_complete(grpc_event event) {
    mu_grpc_tag *tag = event.tag;
    tag->done(tag, event.success);
}

typedef struct mu_grpc_queue {
    grpc_completion_queue *completions;
    pthread_t thread;
    void (*on_tick)(struct mu_grpc_queue *queue); /* its owner's; runs there once a second */
} mu_grpc_queue;

/* Acquires gRPC, too. */
muster_status mu_grpc_queue_start(mu_grpc_queue *queue, mu_error *error);

/* Waits for what is outstanding, and releases gRPC. Nothing more may be started on the queue, and
 * its servers must have been destroyed. Not from the queue's own thread. */
void mu_grpc_queue_stop(mu_grpc_queue *queue);

#endif
