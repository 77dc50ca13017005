#include "rpc/grpc/credentials.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "rpc/grpc/diagnosis.h"

struct mu_credentials {
    mu_tls_files files;
    grpc_ssl_client_certificate_request_type demand;
    char *name; /* that servers must bear, or NULL for the host dialled */
};

/* The settings that name one end's files. */
typedef struct file_settings {
    mu_rare_text certificate, key, authority;
} file_settings;

static const file_settings uses[] = {
    [MU_CREDENTIALS_JOB] = {MU_TLS_CERTIFICATE, MU_TLS_KEY, MU_TLS_AUTHORITY},
    [MU_CREDENTIALS_DOOR] = {MU_GRPC_CERTIFICATE, MU_GRPC_KEY, MU_GRPC_AUTHORITY},
};

static muster_status blame(const char *kind, const char *path, mu_error *error) {
    return mu_error_wrap(error, "cannot use the %s file \"%.300s\"", kind, path);
}

/* OpenSSL has rules of its own, such as a least size for keys. */
static muster_status try_certificate(X509 *certificate, mu_error *error) {
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    muster_status status = MUSTER_OK;
    if (!context || SSL_CTX_use_certificate(context, certificate) != 1) {
        const char *reason = ERR_reason_error_string(ERR_peek_error());
        status = mu_error_set(error, MUSTER_INVALID, "OpenSSL refuses it: %s",
                              reason ? reason : "no reason given");
    }
    ERR_clear_error();
    SSL_CTX_free(context);
    return status;
}

static muster_status read_identity(mu_tls_files *files, const char *certificate, const char *key,
                                   mu_error *error) {
    if (mu_pem_read_certificates(&files->chain, certificate, error))
        return blame("certificate", certificate, error);
    X509 *own = sk_X509_value(files->chain.certificates, 0);
    if (mu_pem_check_chain_dates(&files->chain, error) || try_certificate(own, error))
        return blame("certificate", certificate, error);
    if (mu_pem_read_key(&files->key, key, error))
        return blame("key", key, error);
    if (X509_check_private_key(own, files->key.key) == 1)
        return MUSTER_OK;
    ERR_clear_error();
    mu_error_set(error, MUSTER_INVALID,
                 "the key does not match the certificate, which is the first in \"%.300s\"",
                 certificate);
    return blame("key", key, error);
}

static muster_status read_authorities(mu_pem *authorities, const char *path, mu_error *error) {
    if (mu_pem_read_certificates(authorities, path, error))
        return blame("authority", path, error);
    for (int i = 0; i < sk_X509_num(authorities->certificates); i++)
        if (mu_pem_check_dates(sk_X509_value(authorities->certificates, i), error) == MUSTER_OK)
            return MUSTER_OK;
    return blame("authority", path, error);
}

static muster_status keep_callers_out(const mu_pem *callers, const mu_settings *settings,
                                      mu_error *error) {
    mu_pem job = {0};
    muster_status status =
        read_authorities(&job, mu_settings_text(settings, MU_TLS_AUTHORITY), error);
    if (!status && mu_pem_overlap(callers, &job))
        status = mu_error_set(error, MUSTER_INVALID,
                              "MUSTER_GRPC_AUTHORITY and MUSTER_TLS_AUTHORITY share an authority, "
                              "so the store and the pipes would accept callers' certificates; sign "
                              "those with an authority of their own");
    mu_pem_destroy(&job);
    return status;
}

static muster_status load(mu_credentials *credentials, const mu_settings *settings,
                          mu_credentials_use use, mu_error *error) {
    mu_tls_files *files = &credentials->files;
    const char *certificate = mu_settings_text(settings, uses[use].certificate);
    const char *authority = mu_settings_text(settings, uses[use].authority);
    if (certificate &&
        read_identity(files, certificate, mu_settings_text(settings, uses[use].key), error))
        return error->status;
    if (authority && read_authorities(&files->authorities, authority, error))
        return error->status;

    if (use == MU_CREDENTIALS_DOOR) {
        if (!authority)
            return MUSTER_OK;
        credentials->demand = GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY;
        return settings->tls ? keep_callers_out(&files->authorities, settings, error) : MUSTER_OK;
    }
    if (settings->tls_mutual)
        credentials->demand = GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;
    const char *name = mu_settings_text(settings, MU_TLS_NAME);
    credentials->name = name ? strdup(name) : NULL;
    return name && !credentials->name ? mu_error_no_memory(error) : MUSTER_OK;
}

mu_credentials *mu_credentials_new(const mu_settings *settings, mu_credentials_use use,
                                   mu_error *error) {
    mu_credentials *credentials = calloc(1, sizeof *credentials);
    if (!credentials) {
        mu_error_no_memory(error);
        return NULL;
    }
    credentials->demand = GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE;
    mu_error failure;
    if (load(credentials, settings, use, &failure) == MUSTER_OK)
        return credentials;
    *error = failure;
    mu_credentials_free(credentials);
    return NULL;
}

void mu_credentials_free(mu_credentials *credentials) {
    if (!credentials)
        return;
    mu_pem_destroy(&credentials->files.chain);
    mu_pem_destroy(&credentials->files.key);
    mu_pem_destroy(&credentials->files.authorities);
    free(credentials->name);
    free(credentials);
}

static bool uses_tls(const mu_credentials *credentials) {
    return credentials->files.chain.text || credentials->files.authorities.text;
}

static const char *name_for(const mu_credentials *credentials, const char *host) {
    return credentials->name ? credentials->name : host;
}

static grpc_channel *create_channel(const char *target, grpc_channel_credentials *proof,
                                    const grpc_channel_args *arguments) {
    grpc_channel *channel = grpc_channel_create(target, proof, arguments);
    grpc_channel_credentials_release(proof);
    return channel;
}

grpc_channel *mu_credentials_channel(const mu_credentials *credentials, const char *target,
                                     const char *host, const grpc_channel_args *arguments) {
    if (!uses_tls(credentials))
        return create_channel(target, grpc_insecure_credentials_create(), arguments);
    size_t count = arguments ? arguments->num_args : 0;
    grpc_arg *all = calloc(count + 1, sizeof *all);
    if (!all)
        return NULL;
    for (size_t i = 0; i < count; i++)
        all[i] = arguments->args[i];
    /* gRPC reads the name as HOST:PORT. */
    const char *name = name_for(credentials, host);
    char authority[MU_ENDPOINT_TEXT_SIZE];
    snprintf(authority, sizeof authority, strchr(name, ':') ? "[%s]" : "%s", name);
    all[count] = (grpc_arg){.type = GRPC_ARG_STRING,
                            .key = (char *)GRPC_SSL_TARGET_NAME_OVERRIDE_ARG,
                            .value.string = authority};
    const mu_tls_files *files = &credentials->files;
    grpc_ssl_pem_key_cert_pair pair = {files->key.text, files->chain.text};
    grpc_channel_credentials *proof = grpc_ssl_credentials_create(
        files->authorities.text, pair.cert_chain ? &pair : NULL, NULL, NULL);
    grpc_channel *channel = create_channel(target, proof, &(grpc_channel_args){count + 1, all});
    free(all);
    return channel;
}

int mu_credentials_add_port(const mu_credentials *credentials, grpc_server *server,
                            const char *address) {
    const mu_tls_files *files = &credentials->files;
    grpc_ssl_pem_key_cert_pair pair = {files->key.text, files->chain.text};
    grpc_server_credentials *proof =
        uses_tls(credentials) ? grpc_ssl_server_credentials_create_ex(
                                    files->authorities.text, &pair, 1, credentials->demand, NULL)
                              : grpc_insecure_server_credentials_create();
    int port = grpc_server_add_http2_port(server, address, proof);
    grpc_server_credentials_release(proof);
    return port;
}

/* A server that does not ask is shown none, and one that asks verifies. */
bool mu_credentials_certify(grpc_call *call) {
    grpc_auth_context *context = grpc_call_auth_context(call);
    if (!context)
        return false;
    grpc_auth_property_iterator shown =
        grpc_auth_context_find_properties_by_name(context, GRPC_X509_PEM_CERT_PROPERTY_NAME);
    bool certified = grpc_auth_property_iterator_next(&shown) != NULL;
    grpc_auth_context_release(context);
    return certified;
}

bool mu_credentials_diagnose(const mu_credentials *credentials, const mu_address *address,
                             const char *host, mu_error *error) {
    return mu_diagnose(&credentials->files, address, name_for(credentials, host), error);
}
