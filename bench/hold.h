/* Keeps a process idle while it is looked at from outside. SIGUSR1 ends the hold early. */
#ifndef BENCH_HOLD_H
#define BENCH_HOLD_H

#include <stdbool.h>

/* Call before any thread starts, so that none of them takes the signal. */
void hold_prepare(void);

/* Prints "holding" if asked to announce it, and sleeps. */
void hold(double seconds, bool announce);

#endif
