/* The clock, summaries of timings, and the pseudo-random numbers that answers are checked with. */
#ifndef BENCH_STATISTICS_H
#define BENCH_STATISTICS_H

#include <stddef.h>
#include <stdint.h>

/* Monotonic seconds. */
double now(void);

/* The sample of nearest rank: 0.5 gives the median. Sorts the samples, of which there must be one
 * or more. */
double quantile(double *samples, size_t count, double fraction);

/* Folds a value into a hash, so that every bit of both affects every bit of the result. */
uint64_t mix(uint64_t hash, uint64_t value);

#endif
