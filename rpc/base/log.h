/* Log lines, to the user's callback or to standard error. */
#ifndef MU_BASE_LOG_H
#define MU_BASE_LOG_H

#include <muster/job.h>

#include "rpc/base/agenda.h"
#include "rpc/base/error.h"

typedef struct mu_logger {
    muster_log_level level;
    muster_log_callback callback; /* NULL for standard error */
    void *context;
    char source[MUSTER_MAX_NAME + 1]; /* who speaks: a worker's name, "store", or "" */
} mu_logger;

void mu_log(const mu_logger *logger, muster_log_level level, const char *format, ...) MU_PRINTF(3);

/* How much longer a wait that has lasted `waited` goes on before it next says what it waits for. */
static inline mu_time mu_log_interval(mu_time waited) {
    return waited < 5 * MU_SECOND ? 5 * MU_SECOND : mu_time_min(waited, 60 * MU_SECOND);
}

#endif
