/* A list of workers for a message, which stays short however many there are. */
#ifndef MU_STORE_ROLL_H
#define MU_STORE_ROLL_H

#include <stdbool.h>
#include <stddef.h>

#include "rpc/base/error.h"

/* Starts at zero. It leaves room in a mu_error for the words around it. */
typedef struct mu_roll {
    size_t count, length;
    char text[MU_ERROR_SIZE * 3 / 4];
} mu_roll;

/* Whether further workers would only be counted. */
bool mu_roll_full(const mu_roll *roll);

/* Adds `"name" (rank 3, remark)`. Any one of the three may be missing, as NULL or -1, and without a
 * name it adds the bare rank. */
void mu_roll_add(mu_roll *roll, const char *name, int rank, const char *remark);

/* Ends the text with "and N more" if it has fewer than `total` workers, and returns it. */
const char *mu_roll_finish(mu_roll *roll, size_t total);

#endif
