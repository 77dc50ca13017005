/* A completion queue that a loop drives. Only the thread that holds the loop may touch it.
 *
 * While the loop is awake it polls the queue itself, and so does gRPC's I/O with no hand-off. The
 * queue has no descriptor to sleep on, so when the loop rests a lookout thread waits on it, takes
 * one completion, wakes the loop and steps back. */
#ifndef MU_GRPC_PUMP_H
#define MU_GRPC_PUMP_H

#include "rpc/grpc/module.h"
#include "rpc/grpc/queue.h"

/* Something that lives until gRPC has finished with it, perhaps after its owner has let go. */
typedef struct mu_tenant {
    mu_list node, ready_node, deferred_node;
    void (*notify)(struct mu_tenant *tenant); /* calls its owner back */
    void (*resume)(struct mu_tenant *tenant); /* starts what it deferred */
    void (*abort)(struct mu_tenant *tenant);  /* makes it finish soon, and frees nothing */
} mu_tenant;

typedef struct mu_errand {
    mu_grpc_tag tag;
    mu_list node;
} mu_errand;

typedef struct mu_pump {
    mu_loop *loop;
    grpc_completion_queue *queue;

    /* The rest is private. */
    mu_poller poller;
    mu_socket bell;
    mu_action retirement;
    mu_list tenants, ready, deferred;
    unsigned users;
    bool notifying, rested;
    mu_time polled, quiet_since, next_offer;

    pthread_t lookout;
    pthread_mutex_t mutex; /* for what follows */
    pthread_cond_t changed;
    _Atomic enum {
        MU_PARKED,
        MU_WATCHING,
        MU_CAUGHT,
        MU_DISMISSED
    } state;
    grpc_event caught;
    mu_list errands;
    atomic_bool has_errands;
} mu_pump;

/* The loop's one pump, made if need be. */
mu_pump *mu_pump_acquire(mu_loop *loop, mu_error *error);

/* The last release gives the tenants up to a second to finish. It blocks for that at once, or if
 * `later`, at the end of the turn. */
void mu_pump_release(mu_pump *pump, bool later);

void mu_pump_admit(mu_pump *pump, mu_tenant *tenant);
void mu_pump_dismiss(mu_tenant *tenant);

/* Has the tenant notified on the next turn. */
void mu_pump_ready(mu_pump *pump, mu_tenant *tenant);

/* From a completion: has the tenant resumed before the queue is next polled or waited on. */
void mu_pump_defer(mu_pump *pump, mu_tenant *tenant);

/* Any thread may have the loop complete a tag, on behalf of a tenant. */
void mu_pump_post(mu_pump *pump, mu_errand *errand);

#endif
