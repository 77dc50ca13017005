/* Which job `muster status`, `call` and `graph` look into, and the flags that they share. */
#ifndef MU_CLI_INSPECT_TARGET_H
#define MU_CLI_INSPECT_TARGET_H

#include <muster/inspect.h>

#include "cli/command.h"

#define MU_TARGET_HELP                                                                             \
    "  --store URL         the job's store (default: MUSTER_STORE, else that of your one\n"        \
    "                      running job on this host)\n"                                            \
    "  --job NAME          the job (default: MUSTER_JOB, else that one job, else \"default\")\n"   \
    "  --json              print one line of JSON\n"

typedef struct mu_target {
    const char *store, *job;
    double timeout; /* 0 if none was given */
    bool json;
} mu_target;

extern const struct option mu_target_flags[];

/* Leaves `optind` at the first operand. Exits on a bad flag, or past `max_operands`. */
mu_target mu_target_parse(const mu_command *command, int argc, char **argv, int max_operands);

/* Each returns 0, or complains and returns an exit status. */
int mu_target_connect(const mu_target *target, muster_inspector **inspector);
int mu_target_survey(const mu_target *target, muster_survey **survey);

#endif
