/* Says whom the launcher is waiting for, when that may be for ever. On the loop's thread. */
#ifndef MU_CLI_RUN_REMINDER_H
#define MU_CLI_RUN_REMINDER_H

#include "fellows.h"
#include "workers.h"

typedef struct mu_reminder {
    const mu_workers *workers;
    const mu_fellows *fellows;
    uint64_t quiet_ms; /* since it was started, when it is next due */
    uv_timer_t timer;
} mu_reminder;

/* The loop's owner closes the handle. */
void mu_reminder_init(mu_reminder *reminder, const mu_workers *workers, const mu_fellows *fellows);

/* Call it whenever a worker ends or is suspended. It speaks after a few quiet seconds, and each
 * time that they have doubled, since a server may rightly outlast its clients by days. */
void mu_reminder_start(mu_reminder *reminder);
void mu_reminder_stop(mu_reminder *reminder);

#endif
