/* How the benchmark programs report a failure. */
#ifndef BENCH_COMPLAIN_H
#define BENCH_COMPLAIN_H

#include <stdbool.h>

#define EXIT_USAGE 2

/* Prints one line to standard error, and returns false. */
bool fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Exits unless `ok`, naming the step and errno's cause. */
void insist(bool ok, const char *step);

#endif
