/* Finding the workers' program, once for all of them. */
#ifndef MU_CLI_RUN_PROGRAM_H
#define MU_CLI_RUN_PROGRAM_H

#include <limits.h>
#include <stdbool.h>

#define MU_SHELL "/bin/sh" /* runs a role's command */

/* Searches PATH as a shell does. Returns 0, or complains and returns a shell's exit status. */
int mu_program_find(const char *name, char path[PATH_MAX]);

/* Whether a shell line is only a program and its arguments, so that `exec` may be put before it. */
bool mu_program_is_whole_line(const char *line);

/* Why execve() of a program that was found failed with `error`, and the exit status for that. */
const char *mu_program_explain(int error);
int mu_program_exit_status(int error);

#endif
