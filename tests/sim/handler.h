/* The functions that every worker serves. Each takes its time, may make calls, and answers in any
 * of the ways that rpc/agent/handler.c offers. */
#ifndef SIM_HANDLER_H
#define SIM_HANDLER_H

#include "tests/sim/letter.h"
#include "tests/sim/worker.h"

void sim_handler_register(sim_worker *worker);

/* As muster_reply() does. The loan, of the message's memory, may be NULL. */
void sim_handler_reply(mu_request *request, const muster_message *message, sim_loan *loan);

#endif
