/* Whether the processes that live through the soak hold more at its end than they did early on.
 * The supervisor's only thread may touch it. */
#ifndef TESTS_SOAK_GROWTH_H
#define TESTS_SOAK_GROWTH_H

#include <sys/types.h>

#include "tests/soak/board.h"

enum {
    QUARTERS = 4
};

/* Takes the sample that ends a quarter of the soak. `workers` is by slot. */
void growth_sample(int quarter, pid_t store, const pid_t *workers, const board *shared);

/* Prints the figures, and says whether all stayed flat. */
bool growth_report(void);

#endif
