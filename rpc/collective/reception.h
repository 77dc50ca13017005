/* Where the neighbours' requests come in. Each is matched with its group, and checked against what
 * its sender may say now, before the tree, the ring or an inquiry sees it. */
#ifndef MU_COLLECTIVE_RECEPTION_H
#define MU_COLLECTIVE_RECEPTION_H

#include <muster/agent.h>

#include "rpc/base/error.h"

/* Registers MU_GROUP_FUNCTION, unless an earlier group has. */
muster_status mu_reception_open(muster_agent *agent, mu_error *error);

#endif
