/* The workers of a job: who they are, waiting for them, and hearing of their comings and goings. */
#ifndef MUSTER_JOB_H
#define MUSTER_JOB_H

#include <muster/agent.h>

/* Names of jobs, workers, functions and barriers: 1 to 127 bytes of UTF-8 with no spaces or control
 * characters. Those that start with "muster." are reserved for Muster and its bindings. */
#define MUSTER_MAX_NAME 127

typedef struct muster_worker {
    char name[MUSTER_MAX_NAME + 1];
    int rank;
    uint64_t incarnation; /* differs each time that the name joins */
    uint64_t reserved[8];
} muster_worker;

/* Known once the agent has joined or runs a handler; before that "", -1 and 0. The strings live as
 * long as the agent. An elastic job's world size is 0. */
MUSTER_API const char *muster_name(const muster_agent *agent);
MUSTER_API int muster_rank(const muster_agent *agent);
MUSTER_API int muster_world_size(const muster_agent *agent);
MUSTER_API const char *muster_job(const muster_agent *agent);

/* This worker's place, from the options of the same names, else from the launcher. Known from
 * muster_agent_new() on. If nobody says, the role is "worker", the index in it is muster_rank(),
 * the rank among the job's workers on this host is -1 (0 in a job of one), and the replica is 0. */
MUSTER_API const char *muster_role(const muster_agent *agent);
MUSTER_API int muster_role_index(const muster_agent *agent);
MUSTER_API int muster_local_rank(const muster_agent *agent);
MUSTER_API int muster_replica(const muster_agent *agent);

/* Looks a live worker up, blocking on the store unless it is known already. Opens no pipe. Fails
 * with MUSTER_NO_WORKER, MUSTER_DIED or MUSTER_LEFT. */
MUSTER_API muster_status muster_worker_by_name(muster_agent *agent, const char *name,
                                               muster_worker *worker);
MUSTER_API muster_status muster_worker_by_rank(muster_agent *agent, int rank,
                                               muster_worker *worker);

/* Blocks until a live worker has this name. A timeout of 0 is the join_timeout. `worker` may be
 * NULL. */
MUSTER_API muster_status muster_worker_wait(muster_agent *agent, const char *name, double timeout,
                                            muster_worker *worker);

/* Blocks to fetch the live workers, in order of rank. Free them with muster_workers_free(). */
MUSTER_API muster_status muster_workers(muster_agent *agent, muster_worker **workers,
                                        size_t *count);
MUSTER_API void muster_workers_free(muster_worker *workers);

typedef enum muster_worker_event {
    MUSTER_WORKER_JOINED = 1,
    MUSTER_WORKER_LEFT,
    MUSTER_WORKER_DIED,
} muster_worker_event;

typedef void (*muster_worker_callback)(muster_worker_event event, const muster_worker *worker,
                                       void *context);

/* Reports every other live worker as joined, and from then on each change. Callbacks run in order,
 * one at a time, on a handler thread, and may block. Blocks; call it once, after joining. */
MUSTER_API muster_status muster_workers_watch(muster_agent *agent, muster_worker_callback callback,
                                              void *context);

typedef struct muster_barrier_options {
    const char *const *workers; /* who takes part, this worker included; NULL for all */
    size_t worker_count;
    double timeout; /* the agent's join_timeout */
    uint64_t reserved[4];
} muster_barrier_options;

/* Blocks until all who take part have reached the barrier with this name and this set of workers.
 * A name may be used again. If one of them dies, leaves or times out, the barrier fails for all,
 * naming who was missing. In an elastic job "all" means those live at the time. Opens no pipe.
 * Names that start with "muster." are reserved. */
MUSTER_API muster_status muster_barrier(muster_agent *agent, const char *name,
                                        const muster_barrier_options *options);

#endif
