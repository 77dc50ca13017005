/* The key in PyTorch's TCPStore through which a store's host tells the other workers where it
 * listens. Its value is the text of a store file, in which the host 0.0.0.0 means the TCPStore's
 * own. It outlives torchrun's restarts, so it may be stale. These functions block. */
#ifndef MU_SESSION_STORE_KEY_H
#define MU_SESSION_STORE_KEY_H

#include "rpc/launcher/torch_store.h"
#include "rpc/session/store_file.h"

muster_status mu_store_key_publish(mu_torch_store *torch, const mu_settings *settings, int port,
                                   uint64_t identity, mu_error *error);

/* Fails only if no TCPStore answers. If it holds no address, the location is empty and `error` says
 * why. */
muster_status mu_store_key_read(mu_torch_store *torch, const mu_settings *settings,
                                mu_store_location *location, mu_error *error);

#endif
