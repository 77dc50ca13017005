/* The descriptor limits of the launcher and of its workers. */
#ifndef MU_CLI_RUN_DESCRIPTORS_H
#define MU_CLI_RUN_DESCRIPTORS_H

#include <stdbool.h>
#include <sys/resource.h>

#include "order.h"

/* Raises the launcher's limit, and works out the workers'. Returns 0, or complains and returns an
 * exit status. Call it before any thread starts. */
int mu_descriptors_reserve(const mu_order *order, bool hosts_store, struct rlimit *worker_limit);

/* The highest that is open, or -1 if that cannot be known. `count` may be NULL. */
int mu_descriptors_highest(int *count);

#endif
