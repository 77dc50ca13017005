/* The subcommands of muster-bench, and what they share. */
#ifndef BENCH_COMMANDS_H
#define BENCH_COMMANDS_H

#include <muster/muster.h>

#include "complain.h"

/* Each takes the arguments from its own name on, and returns the exit status. */
int allreduce_main(int argc, char **argv);
int calls_main(int argc, char **argv);
int callers_main(int argc, char **argv);
int sessions_main(int argc, char **argv);
int topology_main(int argc, char **argv);

/* Whether the status is MUSTER_OK. Prints this thread's error if not. */
bool succeeded(muster_status status);

#endif
