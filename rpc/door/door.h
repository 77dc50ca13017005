/* The front door, as the agent sees it. Each function takes NULL for an agent that has none, and
 * is called without the agent's lock. */
#ifndef MU_DOOR_DOOR_H
#define MU_DOOR_DOOR_H

#include <muster/door.h>

#include "rpc/base/agenda.h"
#include "rpc/base/error.h"

typedef struct mu_door mu_door;

/* If the settings ask for a door, checks them, binds its port and gives it to the agent. */
muster_status mu_door_open(muster_agent *agent, mu_error *error);

/* The agent has joined. */
void mu_door_start(mu_door *door);

/* The core has stopped. Blocks until the last answers have been sent, for at most `patience`. */
void mu_door_flush(mu_door *door, mu_time patience);

/* The runtime has stopped. */
void mu_door_free(mu_door *door);

#endif
