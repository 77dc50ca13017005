/* Which of several failures that came together was the cause of the others, and how to tell it. */
#ifndef MU_CLI_RUN_BLAME_H
#define MU_CLI_RUN_BLAME_H

#include "workers.h"

/* A worker's bad end, on this host or another. Zero is none. */
typedef struct mu_failure {
    int wait_status;
    uint64_t at; /* by uv_hrtime(): when it was first known here */
    bool is_remote;
    char text[512]; /* who failed, and how */
} mu_failure;

mu_failure mu_blame_describe(const mu_worker *worker);

/* Positive if the first's manner makes it the likelier cause, and 0 if they are alike. */
int mu_blame_compare(const mu_failure *first, const mu_failure *second);

/* Puts `failure` in the suspect's place if it is the likelier cause, and says whether it did. */
bool mu_blame_consider(mu_failure *suspect, const mu_failure *failure);

/* As a shell gives it: the exit code, or 128 plus the signal. */
int mu_blame_exit_status(int wait_status);

#endif
