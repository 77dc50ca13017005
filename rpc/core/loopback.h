/* Calls to oneself go through a pipe whose link gives back what it is given, so that they behave
 * exactly as other calls do. It is outside the pool and the counters. */
#ifndef MU_CORE_LOOPBACK_H
#define MU_CORE_LOOPBACK_H

#include "rpc/core/types.h"

void mu_loopback_open(mu_peer *self);

#endif
