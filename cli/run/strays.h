/* The processes that workers leave behind. The launcher adopts them, so even one that has left its
 * worker's process group or session can be found. */
#ifndef MU_CLI_RUN_STRAYS_H
#define MU_CLI_RUN_STRAYS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

typedef struct mu_strays {
    pid_t *spared; /* children from before the job, such as the `tee` of `> >(tee log)` */
    size_t spared_count;
} mu_strays;

/* Call it before the first worker starts. Returns false without memory; destroy it either way. */
bool mu_strays_init(mu_strays *strays);
void mu_strays_destroy(mu_strays *strays);

/* Once no worker is left: signals each stray with its group, and counts them. 0 only counts. */
int mu_strays_signal(const mu_strays *strays, int number);

#endif
