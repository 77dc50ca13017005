/* Names of jobs, workers, functions and barriers. */
#ifndef MU_BASE_NAME_H
#define MU_BASE_NAME_H

#include <muster/job.h>

#include "rpc/base/error.h"

typedef char mu_name[MUSTER_MAX_NAME + 1];

/* Refuses NULL and what MUSTER_MAX_NAME rules out. `kind` is for the message: "worker", "job". */
muster_status mu_name_check(const char *kind, const char *name, mu_error *error);

/* The same, giving the name's length, or 0. */
size_t mu_name_measure(const char *kind, const char *name, mu_error *error);

/* Functions and barriers with such names are the library's and its bindings'. */
#define MU_RESERVED_PREFIX "muster."
bool mu_name_is_reserved(const char *name, size_t size);

/* Cuts a name that is too long. */
void mu_name_copy(mu_name to, const char *from);

/* Finds the likeliest intended name, for "did you mean": start with `.wanted` alone, offer every
 * candidate, and read `best`, which stays NULL if none is close. */
typedef struct mu_suggestion {
    const char *wanted, *best;
    size_t distance;
} mu_suggestion;

void mu_suggestion_offer(mu_suggestion *suggestion, const char *candidate);

#endif
