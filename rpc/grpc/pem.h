/* PEM files of certificates and keys, checked before gRPC sees them, since it would only log what
 * is wrong and fail later. Keeps no state: any thread may call these. */
#ifndef MU_GRPC_PEM_H
#define MU_GRPC_PEM_H

#include <stdbool.h>

#include <openssl/x509.h>

#include "rpc/base/error.h"

/* Starts from zero, which stands for a file that was not given. */
typedef struct mu_pem {
    char *text;
    size_t size;
    STACK_OF(X509) * certificates; /* at least one, unless this is a key */
    EVP_PKEY *key;
} mu_pem;

enum {
    MU_PEM_PHRASE_SIZE = 256
};

/* An error reads well after the file's name. The file must be destroyed even then. */
muster_status mu_pem_read_certificates(mu_pem *pem, const char *path, mu_error *error);
muster_status mu_pem_read_key(mu_pem *pem, const char *path, mu_error *error);
void mu_pem_destroy(mu_pem *pem);

/* Fails with MUSTER_DENIED and a text like `the certificate "CN=a" expired on ...`. */
muster_status mu_pem_check_dates(const X509 *certificate, mu_error *error);
muster_status mu_pem_check_chain_dates(const mu_pem *chain, mu_error *error);

/* Whether a certificate of either file is in the other, or was signed by one that is. */
bool mu_pem_overlap(const mu_pem *some, const mu_pem *others);

/* For messages. Both return `text`. */
const char *mu_pem_format_name(const X509_NAME *name, char text[MU_PEM_PHRASE_SIZE]);
const char *mu_pem_format_hosts(const X509 *certificate, char text[MU_PEM_PHRASE_SIZE]);

#endif
