/* Waiting for calls, for the functions that start them. Both need the lock. */
#ifndef MU_AGENT_FUTURE_H
#define MU_AGENT_FUTURE_H

#include "rpc/core/call.h"

/* Waits for one of the call's events, logging why if that takes long. An interrupt cancels the
 * call. */
void mu_future_await(mu_call *call, mu_event *event);

/* A completed call's status, reported if it is a failure. */
muster_status mu_future_report(const mu_call *call);

#endif
