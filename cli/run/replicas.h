/* What a failure does to the replica that it strikes; without --replicas that is the whole job. On
 * the loop's thread.
 *
 *   RUNNING -- a failure, on any host --> SETTLING --> BLAMED --> STOPPING --> KILLED */
#ifndef MU_CLI_RUN_REPLICAS_H
#define MU_CLI_RUN_REPLICAS_H

#include "blame.h"

enum {
    MU_SETTLE_MS = 50,
    MU_SETTLE_ROUNDS = 200, /* at most, while a worker that was dying has yet to end */
};

typedef enum mu_replica_state {
    MU_REPLICA_RUNNING,
    MU_REPLICA_SETTLING, /* gathering the failures that came together with the first */
    MU_REPLICA_BLAMED,   /* the owner stops either it or the whole job */
    MU_REPLICA_STOPPING,
    MU_REPLICA_KILLED,
} mu_replica_state;

typedef struct mu_replica {
    struct mu_replicas *replicas;
    int number;
    mu_replica_state state;
    mu_failure suspect;
    int rounds;          /* of settling */
    uv_timer_t deadline; /* of the state */
} mu_replica;

/* Its owner sets the fields down to `context` before mu_replicas_init(). */
typedef struct mu_replicas {
    mu_workers *workers;
    /* The culprit has been named. Comes again if another host turns out to have a likelier one. */
    void (*on_verdict)(void *context, int replica, const mu_failure *culprit);
    void *context;

    mu_replica *all;
    int settling;
} mu_replicas;

/* Returns false without memory. The loop's owner closes the handles before it destroys this. */
bool mu_replicas_init(mu_replicas *replicas);
void mu_replicas_destroy(mu_replicas *replicas);

/* Says whether this failure is now the replica's suspect. */
bool mu_replicas_fail(mu_replicas *replicas, int number, const mu_failure *failure);

/* Names the culprits now, of all that are settling. */
void mu_replicas_settle(mu_replicas *replicas);

/* Asks the replica's workers to stop, and kills them after the grace period. */
void mu_replicas_stop(mu_replicas *replicas, int number);

/* Kills the replica's workers, or with MU_ALL_REPLICAS all, and says whom. */
void mu_replicas_kill(const mu_replicas *replicas, int number);

/* The grace period, as a timer takes it. */
uint64_t mu_grace_ms(const mu_order *order);

#endif
