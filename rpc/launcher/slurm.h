/* Slurm's compressed lists, as text. Keeps no state: any thread may call it. */
#ifndef MU_LAUNCHER_SLURM_H
#define MU_LAUNCHER_SLURM_H

#include <stdbool.h>
#include <stddef.h>

/* Of "r[08-10,15]c[0-1],gpu7", "r08c0". False if the list is malformed or the name too long. */
bool mu_slurm_first_host(const char *list, char *host, size_t capacity);

/* Of "2(x3),1", 2 for nodes 0 to 2 and 1 for node 3. 0 if the list does not say. */
int mu_slurm_tasks_on_node(const char *list, int node);

#endif
