/* The processes above this one, as /proc shows them. Variables are inherited, so only these can
 * tell which launcher set them last. Keeps no state: any thread may call it. */
#ifndef MU_LAUNCHER_ANCESTRY_H
#define MU_LAUNCHER_ANCESTRY_H

#include "rpc/base/process.h"

/* Steps from a zeroed struct to this process's parent, and from there up. False at the top. */
bool mu_ancestor_next(mu_process *ancestor);

/* Whether it was started with the value that this variable has here. False if that is hidden. */
bool mu_ancestor_shares(const mu_process *ancestor, const char *variable);

/* Whether the first word of its command line, which it may have rewritten, holds `text`. */
bool mu_ancestor_title_has(const mu_process *ancestor, const char *text);

#endif
