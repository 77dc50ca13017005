/* The subcommands of muster-bench, and what they share. */
#ifndef BENCH_COMMANDS_H
#define BENCH_COMMANDS_H

#include <muster/muster.h>

#define EXIT_USAGE 2

/* Each takes the arguments from its own name on, and returns the exit status. */
int calls_main(int argc, char **argv);
int topology_main(int argc, char **argv);

/* Prints one line to standard error, and returns false. */
bool fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Whether the status is MUSTER_OK. Prints this thread's error if not. */
bool succeeded(muster_status status);

#endif
