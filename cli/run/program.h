/* Finding the workers' program, once for all of them. */
#ifndef MU_CLI_RUN_PROGRAM_H
#define MU_CLI_RUN_PROGRAM_H

#include <limits.h>

#define MU_SHELL "/bin/sh" /* runs a role's command */

/* Searches PATH as a shell does. Returns 0, or complains and returns a shell's exit status. */
int mu_program_find(const char *name, char path[PATH_MAX]);

/* Why execve() of a program that was found failed with `error`, and the exit status for that. */
const char *mu_program_explain(int error);
int mu_program_exit_status(int error);

#endif
