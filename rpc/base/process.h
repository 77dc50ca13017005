/* What /proc says of a process. Keeps no state: any thread may call it. */
#ifndef MU_BASE_PROCESS_H
#define MU_BASE_PROCESS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct mu_process {
    int pid, parent;
    uint64_t started; /* in ticks since boot; tells it from an earlier process with its id */
    bool is_zombie;
    char name[16]; /* cut short, as the kernel does */
} mu_process;

/* Returns 0, ESRCH if there is no such process, or another errno if that cannot be told. */
int mu_process_read(mu_process *process, int pid);

#endif
