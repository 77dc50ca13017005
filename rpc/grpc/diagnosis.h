/* Finding out why a server could not be dialled, by shaking hands with it through OpenSSL. Nothing
 * of the job's is sent. Keeps no state: any thread that may block can call it. */
#ifndef MU_GRPC_DIAGNOSIS_H
#define MU_GRPC_DIAGNOSIS_H

#include "rpc/grpc/pem.h"
#include "rpc/transport/address.h"

/* The files of one end. A client with no authorities speaks plain text. */
typedef struct mu_tls_files {
    mu_pem chain, key, authorities;
} mu_tls_files;

/* As mu_credentials_diagnose(). `name` is the one that the server's certificate must bear. */
bool mu_diagnose(const mu_tls_files *files, const mu_address *address, const char *name,
                 mu_error *error);

#endif
