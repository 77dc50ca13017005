/* Carries a trial's questions over Muster, and answers them. */
#ifndef BENCH_ECHO_H
#define BENCH_ECHO_H

#include <muster/muster.h>

#include "trial.h"

#define TUNED_HELP "use inline handlers, and poll for 1 ms before sleeping"

struct echo {
    muster_agent *agent;
    muster_worker callee;
    unsigned char *bulk; /* where pushes land */
};

/* Makes an agent that answers questions, and joins. Close it whatever this returns. */
bool echo_open(struct echo *echo, bool tuned);
void echo_close(struct echo *echo);

/* Measures calls to the worker of this rank. */
bool echo_measure(struct echo *echo, int rank, double seconds, struct figures *figures);

#endif
