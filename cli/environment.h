/* The launcher's variables, and the environment that it hands to workers. */
#ifndef MU_CLI_ENVIRONMENT_H
#define MU_CLI_ENVIRONMENT_H

#include <stdbool.h>
#include <stddef.h>

#include <muster/options.h>

/* Starts from zero. What is set here hides the launcher's own variable of that name. */
typedef struct mu_environment {
    char **own; /* "NAME=VALUE", or "NAME" to hide alone */
    size_t own_count;
    char **entries; /* for execve(): first those inherited, then its own */
    size_t inherited_count;
    size_t filtered_by; /* how many own names those have been checked against */
} mu_environment;

/* Copies the value without surrounding white space. NULL if that leaves nothing. */
const char *mu_variable(const char *name, char *buffer, size_t capacity);

/* Whether a store that the user has given no URL for is to be under TLS. */
bool mu_variables_ask_for_tls(void);

/* Unset is MUSTER_AUTO. Returns 0, or complains and returns an exit status. */
int mu_variable_switch(const char *name, muster_switch *mode);

/* A NULL value removes the variable. Both return false without memory. */
bool mu_environment_set(mu_environment *environment, const char *name, const char *value);
bool mu_environment_set_number(mu_environment *environment, const char *name, int value);

/* Valid until the next change. NULL without memory. */
char **mu_environment_entries(mu_environment *environment);
void mu_environment_destroy(mu_environment *environment);

#endif
