/* Promises 1 and 2, checked as the network sees links made and used. */
#ifndef SIM_PIPES_H
#define SIM_PIPES_H

#include "tests/sim/link.h"

/* A worker's transport has dialled or accepted this link. */
void sim_pipes_admit(const sim_link *link);

/* Any link is being read or written. */
void sim_pipes_inspect(sim_link *link);

#endif
