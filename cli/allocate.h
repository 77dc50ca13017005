/* Memory for work that has started nothing, such as planning or printing: running out of it simply
 * ends the command. */
#ifndef MU_CLI_ALLOCATE_H
#define MU_CLI_ALLOCATE_H

#include <stdlib.h>

#include "command.h"

/* Gives its argument, and exits if that is NULL for lack of memory. */
static inline void *mu_or_exit(void *memory) {
    if (!memory)
        exit(mu_complain(EXIT_FAILURE, "out of memory"));
    return memory;
}

/* Zeroed, and never NULL. */
static inline void *mu_allocate(size_t count, size_t size) {
    return mu_or_exit(calloc(count ? count : 1, size));
}

#endif
