/* The kinds of argument that many public functions take. Any thread. */
#ifndef MU_BASE_ARGUMENTS_H
#define MU_BASE_ARGUMENTS_H

#include <muster/options.h>

#include "rpc/base/agenda.h"
#include "rpc/base/error.h"

/* A user's timeout, where 0 means `fallback`. */
muster_status mu_timeout_read(double seconds, mu_time fallback, mu_time *timeout, mu_error *error);

/* Whether that was MUSTER_NO_WAIT. An answer that needs a round trip is then still waited for. */
static inline bool mu_timeout_only_looks(mu_time timeout) {
    return timeout <= mu_time_from_seconds(MUSTER_NO_WAIT);
}

/* Refuses the options of a later release, which this one would ignore. */
muster_status mu_reserved_check(const uint64_t *words, size_t count, mu_error *error);

#endif
