#include "rpc/grpc/queue.h"

static void *run(void *completions) {
    for (;;) {
        grpc_event event = grpc_completion_queue_next(completions, MU_GRPC_FOR_EVER, NULL);
        if (event.type != GRPC_OP_COMPLETE)
            return NULL;
        mu_grpc_complete(event);
    }
}

muster_status mu_grpc_queue_start(mu_grpc_queue *queue, mu_error *error) {
    if (mu_grpc_acquire(error) != MUSTER_OK)
        return error->status;
    queue->completions = grpc_completion_queue_create_for_next(NULL);
    if (mu_grpc_start_thread(&queue->thread, run, queue->completions, error) == MUSTER_OK)
        return MUSTER_OK;
    grpc_completion_queue_destroy(queue->completions);
    mu_grpc_release();
    return error->status;
}

void mu_grpc_queue_stop(mu_grpc_queue *queue) {
    grpc_completion_queue_shutdown(queue->completions);
    pthread_join(queue->thread, NULL);
    grpc_completion_queue_destroy(queue->completions);
    mu_grpc_release();
}
