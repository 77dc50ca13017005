/* The test's job: a store and workers in this process. Only the main thread changes it.
 *
 * Workers serve the functions of services.h and log to log.h. They are known by index, in the order
 * added. When the test returns, those that still run must shut down cleanly. */
#ifndef TESTS_SUPPORT_JOB_H
#define TESTS_SUPPORT_JOB_H

#include <muster/store_server.h>

#include "tests/support/task.h"

#define OPTIONS(...) ((muster_options){__VA_ARGS__})

/* What job_add() gives each worker. */
extern muster_options job_options;

/* A store other than the native one. A program that sets this before its tests runs them there. */
typedef struct store_keeper {
    void (*start)(muster_options *options);
    void (*stop)(void);
    bool (*has)(const char *name);
    void (*drain)(void); /* waits until nothing is left of any job */
} store_keeper;
extern const store_keeper *job_keeper;

/* Hosts a store, unless the options name one, and adds no worker. */
void job_open(muster_options options);

/* Each adds a worker that has not joined. A rank of -1 is left to be assigned. */
muster_agent *job_add(int rank);
muster_agent *job_add_with(muster_options options);

/* Joins the workers that were added since it was last called. */
void job_join(void);

/* All of the above for a whole job, in which a worker's index is its rank. */
void job_start(muster_options options);

/* Runs the operation on every worker at once, and checks how each fares. */
void job_run(agent_operation operation, muster_status expected, const char *phrase);

/* Frees a worker at once, whatever it is doing. */
void job_remove(int index);
void job_stop_store(void);
int job_store_port(void);

/* Whether the store holds a claim of this name. */
bool job_store_has(const char *name);

/* Each frees the workers, and keeps the store for more. The first shuts them down. */
void job_finish(muster_status expected, const char *phrase);
void job_abandon(void);

/* Frees the workers and the store, and forgets what was logged. */
void job_reset(void);

muster_agent *worker(int index);
muster_counters counters(int index);

/* "worker<rank>"; valid until this thread's next use. */
const char *name_of(int rank);

/* A barrier of all workers, in the form that job_run() and task_start() take. */
muster_status meet(muster_agent *agent);

/* Starts that barrier as a task, and returns once the store has counted the worker in. */
task *start_meeting(int index);

/* Calls a function that does not answer, and gives the outcome of a call whose deadline passed
 * after the handler was started. Nothing else may be calling that worker. */
outcome outlast_a_call(int from, int to, const char *function);

#endif
