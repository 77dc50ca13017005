/* The whole life of a job of two workers, of which the first hosts the store. */
#ifndef TESTS_ALLOCATION_SCENARIO_H
#define TESTS_ALLOCATION_SCENARIO_H

#include <muster/options.h>

/* Ends the process, saying what did not hold. */
#define INSIST(condition) ((condition) ? (void)0 : scenario_fail(#condition, __FILE__, __LINE__))
_Noreturn void scenario_fail(const char *condition, const char *file, int line);

/* Goes on past failures, and returns how many there were. Insists that each is explained, that each
 * success has the right result, and that callbacks run once. Runs once in a process. */
int scenario_run(muster_transport transport, double timeout);

#endif
