/* Reads roles as --role and --command spell them. */
#ifndef MU_CLI_PLACEMENT_ROLES_H
#define MU_CLI_PLACEMENT_ROLES_H

#include "demand.h"

/* Sets the demand's roles from at most MU_MAX_ROLES texts of NAME:COUNT[,KEY=VALUE]... */
bool mu_roles_parse(mu_demand *demand, const char *const *texts, int count, mu_refusal *refusal);

/* Takes ROLE=LINE, and keeps a pointer into it. */
bool mu_roles_set_command(mu_demand *demand, const char *text, mu_refusal *refusal);

#endif
