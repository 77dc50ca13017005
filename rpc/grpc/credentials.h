/* What one side of gRPC proves and demands, read once from the files that the settings name. With
 * no TLS in the settings, these are the credentials of plain text. They never change, so any thread
 * may use them. */
#ifndef MU_GRPC_CREDENTIALS_H
#define MU_GRPC_CREDENTIALS_H

#include "rpc/base/settings.h"
#include "rpc/grpc/grpc.h"
#include "rpc/transport/address.h"

typedef struct mu_credentials mu_credentials;

typedef enum mu_credentials_use {
    MU_CREDENTIALS_JOB, /* the store and the pipes */
    MU_CREDENTIALS_DOOR,
} mu_credentials_use;

/* Blocks on the files, and keeps no pointer. NULL on failure: MUSTER_INVALID for a file that cannot
 * be used, MUSTER_DENIED for a certificate that is out of date. */
mu_credentials *mu_credentials_new(const mu_settings *settings, mu_credentials_use use,
                                   mu_error *error);
void mu_credentials_free(mu_credentials *credentials);

/* As grpc_channel_create(). `host` is what was dialled, which the server's certificate must name
 * unless the settings give another. NULL for lack of memory. */
grpc_channel *mu_credentials_channel(const mu_credentials *credentials, const char *target,
                                     const char *host, const grpc_channel_args *arguments);

/* As grpc_server_add_http2_port(). The door verifies any certificate that a caller shows, but lets
 * in those who show none, so each call must be checked. */
int mu_credentials_add_port(const mu_credentials *credentials, grpc_server *server,
                            const char *address);

/* Whether the caller showed a certificate that the server's authorities have signed. */
bool mu_credentials_certify(grpc_call *call);

/* After a failed dial, of which gRPC says little: connects again to look for a fault that no
 * further try would cure. If there is one, sets MUSTER_DENIED or MUSTER_PROTOCOL and returns true,
 * and otherwise leaves the error alone. Blocks for up to two seconds. */
bool mu_credentials_diagnose(const mu_credentials *credentials, const mu_address *address,
                             const char *host, mu_error *error);

#endif
