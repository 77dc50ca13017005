/* Threads that make calls, in every style, as rpc/agent/call.c makes them. */
#ifndef SIM_CALLER_H
#define SIM_CALLER_H

#include "tests/sim/thread.h"

/* Makes this many calls, waits for those that gave a future, and goes on to `then`. */
void sim_caller_run(sim_thread *thread, int count, sim_step then);

/* The same for a handler or callback, which the plan may leave with none to make. */
void sim_caller_nest(sim_thread *thread, sim_step then);

/* Each starts a thread of the user's, with one of the habits. */
void sim_caller_spawn(sim_worker *worker);
void sim_caller_spawn_late(sim_worker *worker);
void sim_caller_spawn_flood(sim_worker *worker);

#endif
