/* Memory for planning. Nothing has been started yet, so running out simply ends the command. */
#ifndef MU_CLI_PLACEMENT_ALLOCATE_H
#define MU_CLI_PLACEMENT_ALLOCATE_H

#include <stdio.h>
#include <stdlib.h>

static inline void *mu_needed(void *memory) {
    if (memory)
        return memory;
    fputs("muster: out of memory while planning\n", stderr);
    exit(EXIT_FAILURE);
}

/* Zeroed, and never NULL. */
static inline void *mu_allocate(size_t count, size_t size) {
    return mu_needed(calloc(count ? count : 1, size));
}

#endif
