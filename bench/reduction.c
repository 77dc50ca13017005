#include "reduction.h"

#include <stdint.h>
#include <stdlib.h>

#include "complain.h"
#include "statistics.h"

#define FEWEST_ROUNDS 3
#define MOST_ROUNDS 31
#define RUN_ELEMENTS (1 << 27)    /* in a whole run, over all workers */
#define WORKER_ELEMENTS (1 << 16) /* what a worker's part in a round costs, however small */

/* A value is a term for its place and round plus a term for its worker. Both are small and whole,
 * so that floats hold the sums of 32,768 workers exactly, in any order of addition. */
static int place_term(size_t index, int round) {
    return (int)(((uint32_t)index + (uint32_t)round * 7919) * UINT32_C(2654435761) >> 24);
}

static int worker_term(int rank) {
    return 1 + rank % 251;
}

static void fill(const struct reduction *reduction, int round) {
    int own = worker_term(reduction->rank);
    for (size_t i = 0; i < reduction->elements; i++)
        reduction->values[i] = (float)(place_term(i, round) + own);
}

static bool check(const struct reduction *reduction, int round) {
    int workers = reduction->workers, worker_terms = 0;
    for (int rank = 0; rank < workers; rank++)
        worker_terms += worker_term(rank);

    unsigned wrong = 0;
    for (size_t i = 0; i < reduction->elements; i++)
        wrong += reduction->values[i] != (float)(workers * place_term(i, round) + worker_terms);
    return !wrong || fail("rank %d has %u wrong sums among %zu in round %d", reduction->rank, wrong,
                          reduction->elements, round);
}

/* The workers meet before and after, so nobody fills or checks while another is being timed. */
static bool time_round(const struct reduction *reduction, int round, double *seconds) {
    fill(reduction, round);
    if (!reduction->find_greatest(&(double){0}, reduction->context))
        return false;
    double start = now();
    if (!reduction->sum_values(reduction->context))
        return false;
    *seconds = now() - start;
    return reduction->find_greatest(seconds, reduction->context) && check(reduction, round);
}

int reduction_rounds(const struct reduction *reduction) {
    size_t each = reduction->elements > WORKER_ELEMENTS ? reduction->elements : WORKER_ELEMENTS;
    int rounds = (int)(RUN_ELEMENTS / each / (size_t)reduction->workers);
    return rounds < FEWEST_ROUNDS ? FEWEST_ROUNDS : rounds > MOST_ROUNDS ? MOST_ROUNDS : rounds;
}

bool reduction_time(const struct reduction *reduction, int rounds, double *seconds) {
    double *samples = calloc((size_t)rounds, sizeof *samples);
    if (!samples)
        return fail("out of memory");
    bool ok = time_round(reduction, 0, &(double){0});
    for (int i = 0; ok && i < rounds; i++)
        ok = time_round(reduction, i + 1, &samples[i]);
    *seconds = quantile(samples, (size_t)rounds, 0.5);
    free(samples);
    return ok;
}
