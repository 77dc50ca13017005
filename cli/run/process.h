/* What /proc says of a process. */
#ifndef MU_CLI_RUN_PROCESS_H
#define MU_CLI_RUN_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

/* 0 if the process has gone. */
pid_t mu_process_parent(pid_t pid);

/* Whether it has begun to exit, by a signal or with a status other than 0. That shows before its
 * descriptors close, and so before any peer can have seen it die. */
bool mu_process_is_dying(pid_t pid);

#endif
