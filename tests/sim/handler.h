/* The functions that every worker serves. Each takes its time, may make calls, and answers in any
 * of the ways that rpc/agent/handler.c offers. */
#ifndef SIM_HANDLER_H
#define SIM_HANDLER_H

#include "tests/sim/worker.h"

void sim_handler_register(sim_worker *worker);

#endif
