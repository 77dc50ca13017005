/* The processes above this one, as /proc shows them. Variables are inherited, so only these can
 * tell which launcher set them last. Keeps no state: any thread may call it. */
#ifndef MU_LAUNCHER_ANCESTRY_H
#define MU_LAUNCHER_ANCESTRY_H

#include <stdbool.h>
#include <stdint.h>

typedef struct mu_ancestor {
    int pid, parent;
    uint64_t started; /* tells it from an earlier process with its id */
    char name[16];    /* cut short, as the kernel does */
} mu_ancestor;

/* Steps from a zeroed struct to this process's parent, and from there up. False at the top. */
bool mu_ancestor_next(mu_ancestor *ancestor);

/* Whether it was started with the value that this variable has here. False if that is hidden. */
bool mu_ancestor_shares(const mu_ancestor *ancestor, const char *variable);

/* Whether the first word of its command line, which it may have rewritten, holds `text`. */
bool mu_ancestor_title_has(const mu_ancestor *ancestor, const char *text);

#endif
