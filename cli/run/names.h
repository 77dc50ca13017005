/* A list of names for a message, as in "worker0, worker3, worker4 and 5 more". */
#ifndef MU_CLI_RUN_NAMES_H
#define MU_CLI_RUN_NAMES_H

#include <stdio.h>
#include <string.h>

enum {
    MU_NAMES_LISTED = 3
};

/* Starts from zero. */
typedef struct mu_names {
    char text[1024];
    int count;
} mu_names;

static inline void mu_names_add(mu_names *names, const char *name) {
    size_t size = strlen(names->text);
    if (names->count++ < MU_NAMES_LISTED)
        snprintf(names->text + size, sizeof names->text - size, "%s%.255s", size ? ", " : "", name);
}

/* Call it once. */
static inline const char *mu_names_finish(mu_names *names) {
    size_t size = strlen(names->text);
    if (names->count > MU_NAMES_LISTED)
        snprintf(names->text + size, sizeof names->text - size, " and %d more",
                 names->count - MU_NAMES_LISTED);
    return names->text;
}

#endif
