/* Turns, time and freezing, as in backend.h, for the backends that run in real time. */
#ifndef TESTS_STORE_LOOPS_H
#define TESTS_STORE_LOOPS_H

#include "rpc/transport/loop.h"

void loops_start(void);
void loops_finish(void);

/* The loop for a session with this timeout. */
mu_loop *loop_for(mu_time liveness_timeout);

#endif
