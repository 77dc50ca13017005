/* Where the neighbours' requests come in. Each is matched with its group, and checked against what
 * its sender may say now, before the tree, the ring or an inquiry sees it. */
#ifndef MU_COLLECTIVE_RECEPTION_H
#define MU_COLLECTIVE_RECEPTION_H

#include <muster/handler.h>

/* The inline handler of MU_GROUP_FUNCTION. Its context is the agent. */
void mu_reception_serve(muster_request *request, void *context);

#endif
