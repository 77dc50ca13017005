#include "rpc/grpc/queue.h"

static void *run(void *argument) {
    mu_grpc_queue *queue = argument;
    gpr_timespec tick = gpr_now(GPR_CLOCK_MONOTONIC);
    for (;;) {
        grpc_event event = grpc_completion_queue_next(queue->completions, tick, NULL);
        if (event.type == GRPC_QUEUE_SHUTDOWN)
            return NULL;
        if (event.type == GRPC_OP_COMPLETE)
            mu_grpc_complete(event);
        gpr_timespec now = gpr_now(GPR_CLOCK_MONOTONIC);
        if (gpr_time_cmp(now, tick) >= 0) {
            tick = gpr_time_add(now, gpr_time_from_seconds(1, GPR_TIMESPAN));
            queue->on_tick(queue);
        }
    }
}

muster_status mu_grpc_queue_start(mu_grpc_queue *queue, mu_error *error) {
    if (mu_grpc_acquire(error) != MUSTER_OK)
        return error->status;
    queue->completions = grpc_completion_queue_create_for_next(NULL);
    if (mu_grpc_start_thread(&queue->thread, run, queue, error) == MUSTER_OK)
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
