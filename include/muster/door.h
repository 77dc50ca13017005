/* The front door, through which gRPC clients outside the job call its functions. The option
 * grpc_listen opens it: the port is bound by muster_agent_new(), answers once the agent has joined,
 * and is closed by muster_agent_free(). */
#ifndef MUSTER_DOOR_H
#define MUSTER_DOOR_H

#include <muster/agent.h>

/* The port, which the system chose if grpc_listen asked for 0; or 0 if the agent has no door. */
MUSTER_API int muster_door_port(const muster_agent *agent);

#endif
