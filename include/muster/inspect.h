/* Looking into a running job from outside. An inspector needs the job's token, but takes no rank,
 * is in no barrier or list of workers, and does not keep the job from ending.
 *
 * The library makes every struct here. `muster status --json` uses the same names. */
#ifndef MUSTER_INSPECT_H
#define MUSTER_INSPECT_H

#include <muster/call.h>

typedef struct muster_local_job {
    const char *job;
    const char *store; /* its URL, with the password if it has one */
    int pid;           /* of the store's host, or else of a worker */
    uint64_t reserved[5];
} muster_local_job;

/* Lists the user's jobs whose store or rank 0 is on this host, by name. Blocks on the file system.
 * Free them with muster_local_jobs_free(). */
MUSTER_API muster_status muster_local_jobs(muster_local_job **jobs, size_t *count);
MUSTER_API void muster_local_jobs_free(muster_local_job *jobs);

typedef struct muster_inspector muster_inspector;

/* Blocks for up to the join_timeout to reach the store. Uses the options' store, job,
 * authentication, TLS, liveness and log settings. NULL on failure, with MUSTER_NO_WORKER if the job
 * has no live worker. An inspector is for one run of a job. */
MUSTER_API muster_inspector *muster_inspector_connect(const muster_options *options);

/* Not while another thread uses it. NULL is ignored. */
MUSTER_API void muster_inspector_free(muster_inspector *inspector);

/* As muster_call(), with a default timeout of 60 s. Shutdown waits for the handler, which sees the
 * request as from outside. */
MUSTER_API muster_status muster_inspector_call(muster_inspector *inspector, const char *worker,
                                               const char *function, const muster_message *message,
                                               const muster_call_options *options,
                                               muster_message **result);

/* Kinds, states and stages are words, so that a tool can show one that it does not know. */

typedef struct muster_survey_pipe {
    const char *peer;
    const char *transport; /* "shm", "tcp" or "grpc" */
    uint64_t reserved[4];
} muster_survey_pipe;

/* A call in progress, as its caller or its callee sees it. */
typedef struct muster_survey_call {
    const char *peer, *function;
    /* At the caller "waiting" or "sent"; at the callee "queued", "running" or "deferred". */
    const char *stage;
    double seconds; /* since it was made; at the callee, which does not know, -1 */
    uint64_t reserved[4];
} muster_survey_call;

typedef struct muster_survey_worker {
    const char *name;
    int rank;
    /* "joining", "running", "in_barrier", "in_shutdown", "leaving"; or, for a worker that gave no
     * answer, "unresponsive", "dead" or "left". */
    const char *state;
    const char *cause; /* why it gave none; NULL if it did */
    const char *host;
    int pid;

    /* The rest is empty if it gave no answer. Each list of calls stops at 64. */
    const muster_survey_pipe *pipes;
    size_t pipe_count;
    const muster_survey_call *calls, *requests; /* that it has made; that it is serving */
    size_t call_count, request_count;
    uint64_t calls_in_progress, requests_in_progress;
    uint64_t calls_started, calls_failed, requests_served, bytes_sent, bytes_received;
    uint64_t reserved[12];
} muster_survey_worker;

typedef struct muster_survey_absentee {
    const char *name; /* NULL for a rank that nobody has claimed */
    int rank;         /* -1 for a name that nobody has claimed */
    uint64_t reserved[2];
} muster_survey_absentee;

/* Something that waits for workers. */
typedef struct muster_survey_wait {
    const char *kind; /* "join", "barrier", "group" (one that is forming) or "shutdown" */
    const char *name; /* a barrier's or a group's, or NULL */
    size_t arrived;
    const muster_survey_absentee *missing; /* by rank */
    size_t missing_count;
    uint64_t reserved[4];
} muster_survey_wait;

typedef struct muster_survey {
    const char *job;
    int world_size;                      /* 0 if the job is elastic */
    const muster_survey_worker *workers; /* each rank's latest holder, by rank */
    size_t worker_count;
    const muster_survey_wait *waits;
    size_t wait_count;
} muster_survey;

/* Blocks to ask the store, and then every live worker at once, giving each step `timeout` (0 for
 * 5 s). No handler thread is needed for the answer. Free the survey with muster_survey_free(); it
 * may outlive the inspector. */
MUSTER_API muster_status muster_inspector_survey(muster_inspector *inspector, double timeout,
                                                 muster_survey **survey);
MUSTER_API void muster_survey_free(muster_survey *survey);

#endif
