/* Times an all-reduce in one way for Muster and for its peers, and checks every element of every
 * result. For one thread. */
#ifndef BENCH_REDUCTION_H
#define BENCH_REDUCTION_H

#include <stdbool.h>
#include <stddef.h>

struct reduction {
    int rank;
    int workers;
    float *values; /* ordinary heap memory */
    size_t elements;

    /* Each library supplies two all-reduces, both in place. */
    bool (*sum_values)(void *context);
    bool (*find_greatest)(double *number, void *context);
    void *context;
};

/* How many rounds keep a run to a second or two. */
int reduction_rounds(const struct reduction *reduction);

/* After a warm-up, gives the median of the rounds. A round takes as long as its slowest worker. */
bool reduction_time(const struct reduction *reduction, int rounds, double *seconds);

#endif
