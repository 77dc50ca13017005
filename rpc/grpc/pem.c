#include "rpc/grpc/pem.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

enum {
    MAX_FILE_SIZE = 1 << 20
};

static muster_status read_text(mu_pem *pem, const char *path, mu_error *error) {
    FILE *file = fopen(path, "re");
    if (!file)
        return mu_error_set(error, MUSTER_INVALID, "it cannot be read: %s", mu_strerror(errno));
    pem->text = calloc(1, MAX_FILE_SIZE + 1);
    if (pem->text)
        pem->size = fread(pem->text, 1, MAX_FILE_SIZE + 1, file);
    int failure = ferror(file) ? errno : 0;
    fclose(file);
    if (!pem->text)
        return mu_error_no_memory(error);
    if (failure)
        return mu_error_set(error, MUSTER_INVALID, "it cannot be read: %s", mu_strerror(failure));
    if (pem->size > MAX_FILE_SIZE)
        return mu_error_set(error, MUSTER_INVALID, "it is over 1 MiB, too large for a PEM file");
    return MUSTER_OK;
}

/* Otherwise OpenSSL would ask on the terminal. */
static int refuse_passphrase(char *buffer, int size, int writing, void *context) {
    return -1;
}

muster_status mu_pem_read_certificates(mu_pem *pem, const char *path, mu_error *error) {
    if (read_text(pem, path, error))
        return error->status;
    BIO *input = BIO_new_mem_buf(pem->text, -1);
    pem->certificates = sk_X509_new_null();
    bool stored = input && pem->certificates;
    for (X509 *each; stored && (each = PEM_read_bio_X509(input, NULL, refuse_passphrase, NULL));) {
        stored = sk_X509_push(pem->certificates, each) > 0;
        if (!stored)
            X509_free(each);
    }
    bool whole = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    BIO_free(input);
    if (!stored)
        return mu_error_no_memory(error);
    if (!whole)
        return mu_error_set(error, MUSTER_INVALID, "certificate %d in it is damaged or cut short",
                            sk_X509_num(pem->certificates) + 1);
    if (!sk_X509_num(pem->certificates))
        return mu_error_set(error, MUSTER_INVALID,
                            "it holds no certificate; give a PEM file, which has the line "
                            "-----BEGIN CERTIFICATE-----");
    return MUSTER_OK;
}

muster_status mu_pem_read_key(mu_pem *pem, const char *path, mu_error *error) {
    if (read_text(pem, path, error))
        return error->status;
    BIO *input = BIO_new_mem_buf(pem->text, -1);
    if (!input)
        return mu_error_no_memory(error);
    pem->key = PEM_read_bio_PrivateKey(input, NULL, refuse_passphrase, NULL);
    ERR_clear_error();
    BIO_free(input);
    if (pem->key)
        return MUSTER_OK;
    return mu_error_set(error, MUSTER_INVALID,
                        strstr(pem->text, "ENCRYPTED")
                            ? "it has a passphrase; remove that with `openssl pkey`"
                            : "it holds no private key in PEM form");
}

void mu_pem_destroy(mu_pem *pem) {
    if (pem->text)
        explicit_bzero(pem->text, pem->size);
    free(pem->text);
    sk_X509_pop_free(pem->certificates, X509_free);
    EVP_PKEY_free(pem->key);
}

muster_status mu_pem_check_dates(const X509 *certificate, mu_error *error) {
    const ASN1_TIME *end = X509_get0_notAfter(certificate);
    const ASN1_TIME *start = X509_get0_notBefore(certificate);
    bool expired = X509_cmp_current_time(end) < 0;
    if (!expired && X509_cmp_current_time(start) <= 0)
        return MUSTER_OK;
    struct tm parts = {0};
    char date[32];
    char subject[MU_PEM_PHRASE_SIZE];
    ASN1_TIME_to_tm(expired ? end : start, &parts);
    strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S UTC", &parts);
    return mu_error_set(error, MUSTER_DENIED, "the certificate \"%s\" %s %s; %s",
                        mu_pem_format_name(X509_get_subject_name(certificate), subject),
                        expired ? "expired on" : "is not valid until", date,
                        expired ? "renew it" : "check the clocks");
}

muster_status mu_pem_check_chain_dates(const mu_pem *chain, mu_error *error) {
    for (int i = 0; i < sk_X509_num(chain->certificates); i++)
        if (mu_pem_check_dates(sk_X509_value(chain->certificates, i), error))
            return error->status;
    return MUSTER_OK;
}

static bool are_related(X509 *a, X509 *b) {
    bool related = X509_cmp(a, b) == 0 || X509_verify(a, X509_get0_pubkey(b)) == 1 ||
                   X509_verify(b, X509_get0_pubkey(a)) == 1;
    ERR_clear_error();
    return related;
}

bool mu_pem_overlap(const mu_pem *some, const mu_pem *others) {
    for (int i = 0; i < sk_X509_num(some->certificates); i++)
        for (int j = 0; j < sk_X509_num(others->certificates); j++)
            if (are_related(sk_X509_value(some->certificates, i),
                            sk_X509_value(others->certificates, j)))
                return true;
    return false;
}

/* Names come from strangers, and end up in logs. */
static const char *make_printable(char *text) {
    for (char *each = text; *each; each++)
        if (*each < ' ' || *each > '~')
            *each = '?';
    return text;
}

const char *mu_pem_format_name(const X509_NAME *name, char text[MU_PEM_PHRASE_SIZE]) {
    *text = '\0';
    X509_NAME_oneline(name, text, MU_PEM_PHRASE_SIZE);
    if (*text == '/')
        memmove(text, text + 1, strlen(text));
    return make_printable(text);
}

static void append_host(char text[MU_PEM_PHRASE_SIZE], const GENERAL_NAME *name) {
    int type;
    const ASN1_STRING *value = GENERAL_NAME_get0_value(name, &type);
    if (type != GEN_DNS && type != GEN_IPADD)
        return;
    const char *host = (const char *)ASN1_STRING_get0_data(value);
    int size = ASN1_STRING_length(value);
    char address[INET6_ADDRSTRLEN];
    if (type == GEN_IPADD) {
        if (size != sizeof(struct in_addr) && size != sizeof(struct in6_addr))
            return;
        inet_ntop(size == sizeof(struct in_addr) ? AF_INET : AF_INET6, host, address,
                  sizeof address);
        host = address;
        size = (int)strlen(address);
    }
    size_t used = strlen(text);
    snprintf(text + used, MU_PEM_PHRASE_SIZE - used, "%s%.*s", used ? ", " : "", size, host);
}

const char *mu_pem_format_hosts(const X509 *certificate, char text[MU_PEM_PHRASE_SIZE]) {
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    *text = '\0';
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++)
        append_host(text, sk_GENERAL_NAME_value(names, i));
    GENERAL_NAMES_free(names);
    return *text ? make_printable(text)
                 : mu_pem_format_name(X509_get_subject_name(certificate), text);
}
