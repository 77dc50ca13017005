/* The life of an agent: one worker's end of a job. A process may hold several. */
#ifndef MUSTER_AGENT_H
#define MUSTER_AGENT_H

#include <muster/error.h>
#include <muster/options.h>

typedef struct muster_agent muster_agent;

/* The library's version, such as "0.1.0". */
MUSTER_API const char *muster_version(void);

/* Checks the options and makes an agent that has not joined yet. NULL on failure. A child of
 * fork() must make its own: an inherited agent refuses everything. */
MUSTER_API muster_agent *muster_agent_new(const muster_options *options);

/* Whether only holders of the job's token can be its workers: the option `auth`, wherever that came
 * from. */
MUSTER_API bool muster_authenticates(const muster_agent *agent);

/* Claims a name and a rank, and blocks until the whole job has arrived. Opens no pipe. Register
 * functions first, since requests may come before this returns. An agent joins once. */
MUSTER_API muster_status muster_join(muster_agent *agent);

/* Keeps serving, and blocks until every live worker has called this and no call is in progress
 * anywhere. If workers died, it still waits for the others and then returns MUSTER_DIED with their
 * names. Whatever it returns, the agent has stopped. Not for handlers or callbacks. */
MUSTER_API muster_status muster_shutdown(muster_agent *agent);

/* Refuses new requests, blocks until this worker's own calls and requests are done, and leaves the
 * job running. A worker that hosts the store stays until the others have gone, or shutdown_timeout
 * has passed. Not for handlers or callbacks. */
MUSTER_API muster_status muster_leave(muster_agent *agent);

/* Stops at once and does not block. Calls and waits in progress fail with MUSTER_SHUT_DOWN,
 * handlers see their requests cancelled, and the job sees this worker as having left. */
MUSTER_API void muster_shutdown_now(muster_agent *agent);

/* Stops the agent if it still runs, blocks until its handlers and callbacks have returned, and
 * frees it along with any deferred request that was never answered. Futures and results stay valid
 * until they are freed. Not for handlers or callbacks, nor while another thread uses the agent.
 * NULL is ignored. */
MUSTER_API void muster_agent_free(muster_agent *agent);

#endif
