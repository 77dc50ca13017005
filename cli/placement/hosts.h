/* Reads host lists: -H, and host files as Horovod, Open MPI and MPICH write them. A host that is
 * named again gains slots, and keeps its place in the list. */
#ifndef MU_CLI_PLACEMENT_HOSTS_H
#define MU_CLI_PLACEMENT_HOSTS_H

#include "demand.h"

/* Both set the demand's hosts, which it must not have yet. */
bool mu_hosts_parse_list(mu_demand *demand, const char *list, mu_refusal *refusal);
bool mu_hosts_read_file(mu_demand *demand, const char *path, mu_refusal *refusal);

#endif
