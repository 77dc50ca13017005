/* A client of PyTorch's TCPStore, from release 2.2 on: enough to leave one value and to fetch it.
 * It connects when first needed, and again after a failure. Blocks; for one thread at a time. */
#ifndef MU_LAUNCHER_TORCH_STORE_H
#define MU_LAUNCHER_TORCH_STORE_H

#include "rpc/base/agenda.h"
#include "rpc/transport/address.h"

enum {
    MU_TORCH_TEXT_SIZE = 1024
};

typedef struct mu_torch_store {
    mu_endpoint endpoint;
    mu_time deadline; /* for all operations; each also gives up by itself, after `patience` */
    mu_time patience;
    int descriptor;
    mu_address local, remote; /* while connected */
} mu_torch_store;

void mu_torch_store_init(mu_torch_store *store, const char *host, int port, mu_time deadline);
void mu_torch_store_close(mu_torch_store *store);

/* These fail with MUSTER_UNREACHABLE unless a TCPStore answers. The key and the value are text of
 * less than MU_TORCH_TEXT_SIZE bytes, and a missing key reads as "". */
muster_status mu_torch_store_get(mu_torch_store *store, const char *key,
                                 char value[MU_TORCH_TEXT_SIZE], mu_error *error);
muster_status mu_torch_store_set(mu_torch_store *store, const char *key, const char *value,
                                 mu_error *error);

#endif
