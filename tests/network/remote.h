/* Workers in processes of their own, on the hosts of network.h, that do as the test says. Main
 * thread only. They are known by rank, and serve the functions of services.h. */
#ifndef TESTS_NETWORK_REMOTE_H
#define TESTS_NETWORK_REMOTE_H

#include "tests/support/job.h"

/* A placement is a host and any variables of that worker's own: "alpha NAME=VALUE NAME=VALUE". */
#define ON(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Starts a worker for each placement, with the variables that all share. */
void remote_start(const char *variables, const char *const *placements);

/* The same, and then all join. */
void remote_start_job(const char *variables, const char *const *placements);

/* What a worker can be told to do. A route is "WORKER/FUNCTION". */
typedef muster_status (*remote_step)(muster_agent *agent, const char *route);

muster_status step_join(muster_agent *agent, const char *unused);
muster_status step_meet(muster_agent *agent, const char *unused);
muster_status step_shutdown(muster_agent *agent, const char *unused);
muster_status step_call(muster_agent *agent, const char *route);

/* Has a megabyte echoed by this worker, and checks it. */
muster_status step_exchange(muster_agent *agent, const char *worker);

/* A worker takes one step at a time. The last of these is the first two together. */
void remote_begin(int rank, remote_step step, const char *route);
outcome remote_await(int rank);
outcome remote_do(int rank, remote_step step, const char *route);

/* As they were when the worker's last step ended. */
muster_counters remote_counters(int rank);

/* Frees the worker's agent, and checks that its process ends well. */
void remote_end(int rank);

/* Shuts down and ends every worker that is left. */
void remote_finish_job(muster_status expected, const char *phrase);

#define assert_undelivered(actual, ...) CHECK_OUTCOME(actual, MUSTER_NOT_SENT, __VA_ARGS__, NULL)
#define assert_in_doubt(actual, ...) CHECK_OUTCOME(actual, MUSTER_MAY_HAVE_RUN, __VA_ARGS__, NULL)
#define assert_reaches(from, to)                                                                   \
    assert_outcome(remote_do(from, step_exchange, name_of(to)), MUSTER_OK)

#endif
