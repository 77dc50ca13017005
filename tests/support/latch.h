/* A count that any thread can raise or wait for. It starts at zero. */
#ifndef TESTS_SUPPORT_LATCH_H
#define TESTS_SUPPORT_LATCH_H

#include <stdbool.h>

#include "tests/support/check.h"

typedef struct latch {
    int count;
} latch;

/* Returns the count as it was. */
int latch_raise(latch *self);
int latch_count(latch *self);
bool latch_reaches(latch *self, int count, double timeout);

#define latch_wait(self, count) require(latch_reaches(self, count, PATIENCE))

/* Raises the latch that is its context. */
void latch_callback(void *context);

#endif
