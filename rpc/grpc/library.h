/* gRPC's state in this process: it runs while anything uses it. Any thread may call these. */
#ifndef MU_GRPC_LIBRARY_H
#define MU_GRPC_LIBRARY_H

#include <pthread.h>

#include "rpc/base/error.h"

/* Comes before any other use of gRPC. Fails in a child that was forked while gRPC ran. */
muster_status mu_grpc_acquire(mu_error *error);

/* Comes after the user's objects have been destroyed. The last one waits for gRPC's threads. */
void mu_grpc_release(void);

/* Starts a thread that takes no signals. */
muster_status mu_grpc_start_thread(pthread_t *thread, void *(*run)(void *), void *argument,
                                   mu_error *error);

#endif
