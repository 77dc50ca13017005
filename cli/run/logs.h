/* A file for each worker's output, which the worker writes to by itself. */
#ifndef MU_CLI_RUN_LOGS_H
#define MU_CLI_RUN_LOGS_H

#include <limits.h>
#include <stdbool.h>

/* Makes the folder, with its parents. Returns 0, or complains and returns an exit status. */
int mu_logs_prepare(const char *folder);

/* Where the worker with this title writes. Returns `path`. */
char *mu_logs_path(const char *folder, const char *title, char path[PATH_MAX]);

/* Returns a descriptor, or -errno. What the file holds is dropped unless it `resumes`. */
int mu_logs_open(const char *folder, const char *title, bool resumes);

#endif
