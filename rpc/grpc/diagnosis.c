/* A probe connects, shakes hands and waits for the server's first HTTP/2 frame. Where it stops
 * tells the fault. OpenSSL works on memory, since on a socket it would raise SIGPIPE. */
#include "rpc/grpc/diagnosis.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

enum {
    PATIENCE_MS = 2000,
    FRAME_HEADER_SIZE = 9,
    SETTINGS_FRAME = 4,
    FIRST_TLS_RECORD = 20,
    LAST_TLS_RECORD = 23,
};

/* How an HTTP/2 client begins: a fixed text and an empty SETTINGS frame. */
static const char preface[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0";

typedef enum ending {
    SILENCE,     /* or no connection, or a failure here: nothing has been learnt */
    ANSWERED,    /* all is well */
    HUNG_UP,     /* with no word of why */
    TLS_FAILED,  /* the fault says how */
    NOT_TLS,     /* the first bytes say what instead */
    UNCERTIFIED, /* it asked for our certificate, and then hung up */
} ending;

typedef struct probe {
    const mu_tls_files *files;
    const mu_address *address;
    const char *name;
    int64_t deadline_ms;

    int socket;
    unsigned char first[FRAME_HEADER_SIZE]; /* that the server sent */
    size_t first_size;
    bool asked_for_certificate;
    mu_error fault;
} probe;

/* The socket. */

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool await(const probe *p, short events) {
    for (int64_t left; (left = p->deadline_ms - now_ms()) > 0;)
        if (poll(&(struct pollfd){p->socket, events, 0}, 1, (int)left) > 0)
            return true;
    return false;
}

/* The socket must be closed even if this fails. */
static bool open_socket(probe *p) {
    const mu_address *address = p->address;
    socklen_t size = mu_address_size(address);
    p->first_size = 0;
    p->socket = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (p->socket < 0 || (connect(p->socket, &address->any, size) != 0 && errno != EINPROGRESS))
        return false;
    /* A dial to a free local port can meet itself. */
    mu_address local = {0};
    mu_address remote = {0};
    return await(p, POLLOUT) && getpeername(p->socket, &remote.any, &size) == 0 &&
           getsockname(p->socket, &local.any, &size) == 0 && memcmp(&local, &remote, size) != 0;
}

/* A failure shows in the next receive(). */
static void send_all(const probe *p, const char *bytes, size_t size) {
    while (size && await(p, POLLOUT)) {
        ssize_t sent = send(p->socket, bytes, size, MSG_NOSIGNAL);
        if (sent <= 0)
            return;
        bytes += sent;
        size -= (size_t)sent;
    }
}

/* ANSWERED, HUNG_UP or SILENCE. The bytes go to `input`, unless that is NULL. */
static ending receive(probe *p, BIO *input) {
    unsigned char bytes[4096];
    if (!await(p, POLLIN))
        return SILENCE;
    ssize_t size = recv(p->socket, bytes, sizeof bytes, 0);
    if (size <= 0)
        return HUNG_UP;
    for (ssize_t i = 0; i < size && p->first_size < sizeof p->first; i++)
        p->first[p->first_size++] = bytes[i];
    return !input || BIO_write(input, bytes, (int)size) == size ? ANSWERED : SILENCE;
}

static bool heard_tls(const probe *p) {
    return p->first_size && p->first[0] >= FIRST_TLS_RECORD && p->first[0] <= LAST_TLS_RECORD;
}

static bool heard_http2(const probe *p) {
    return p->first_size == sizeof p->first && !p->first[0] && p->first[3] == SETTINGS_FRAME;
}

static ending probe_plainly(probe *p) {
    ending result = open_socket(p) ? ANSWERED : SILENCE;
    if (result == ANSWERED)
        send_all(p, preface, sizeof preface - 1);
    while (result == ANSWERED && p->first_size < sizeof p->first)
        result = receive(p, NULL);
    if (p->socket >= 0)
        close(p->socket);
    return result;
}

/* TLS. */

static void explain_certificate(probe *p, X509_STORE_CTX *chain) {
    X509 *certificate = X509_STORE_CTX_get_current_cert(chain);
    int reason = X509_STORE_CTX_get_error(chain);
    char phrase[MU_PEM_PHRASE_SIZE];
    switch (reason) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID:
        if (mu_pem_check_dates(certificate, &p->fault)) {
            mu_error_wrap(&p->fault, "its certificate is out of date");
            return;
        }
        break;
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        mu_error_set(&p->fault, MUSTER_DENIED,
                     "its certificate does not match the name \"%s\", being for %s; set "
                     "MUSTER_TLS_NAME to a name that all of the job's certificates bear",
                     p->name, mu_pem_format_hosts(certificate, phrase));
        return;
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
        mu_error_set(&p->fault, MUSTER_DENIED,
                     "its certificate is not trusted: it is signed by \"%s\", which is not among "
                     "the authorities in MUSTER_TLS_AUTHORITY",
                     mu_pem_format_name(X509_get_issuer_name(certificate), phrase));
        return;
    default:
        break;
    }
    mu_error_set(&p->fault, MUSTER_DENIED, "its certificate is not acceptable: %s",
                 X509_verify_cert_error_string(reason));
}

static int on_verify(int good, X509_STORE_CTX *chain) {
    SSL *ssl = X509_STORE_CTX_get_ex_data(chain, SSL_get_ex_data_X509_STORE_CTX_idx());
    if (!good)
        explain_certificate(SSL_get_app_data(ssl), chain);
    return good;
}

static int on_certificate_request(SSL *ssl, void *context) {
    ((probe *)context)->asked_for_certificate = true;
    return 1;
}

static bool load_files(SSL_CTX *context, const mu_tls_files *files) {
    STACK_OF(X509) *authorities = files->authorities.certificates;
    STACK_OF(X509) *chain = files->chain.certificates;
    bool loaded = true;
    for (int i = 0; i < sk_X509_num(authorities); i++)
        loaded &= X509_STORE_add_cert(SSL_CTX_get_cert_store(context),
                                      sk_X509_value(authorities, i)) == 1;
    if (!chain)
        return loaded;
    loaded &= SSL_CTX_use_certificate(context, sk_X509_value(chain, 0)) == 1 &&
              SSL_CTX_use_PrivateKey(context, files->key.key) == 1;
    for (int i = 1; i < sk_X509_num(chain); i++)
        loaded &= SSL_CTX_add1_chain_cert(context, sk_X509_value(chain, i)) == 1;
    return loaded;
}

static SSL *new_client(probe *p) {
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *ssl = context && load_files(context, p->files) ? SSL_new(context) : NULL;
    SSL_CTX_free(context);
    if (!ssl)
        return NULL;
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_connect_state(ssl);
    SSL_set_app_data(ssl, p);
    SSL_set_verify(ssl, SSL_VERIFY_PEER, on_verify);
    SSL_set_cert_cb(ssl, on_certificate_request, p);
    bool named = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), p->name) ||
                 (SSL_set1_host(ssl, p->name) && SSL_set_tlsext_host_name(ssl, (char *)p->name));
    if (named && SSL_get_rbio(ssl) && SSL_get_wbio(ssl) &&
        SSL_set_alpn_protos(ssl, (const unsigned char *)"\2h2", 3) == 0)
        return ssl;
    SSL_free(ssl);
    return NULL;
}

static ending explain_tls_failure(probe *p) {
    if (p->fault.status)
        return TLS_FAILED;
    if (!heard_tls(p))
        return NOT_TLS;
    if (p->asked_for_certificate)
        return UNCERTIFIED;
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    if (!reason)
        return HUNG_UP;
    mu_error_set(&p->fault, MUSTER_PROTOCOL, "the TLS handshake failed: %s", reason);
    return TLS_FAILED;
}

/* In TLS 1.3 a client finishes first, and learns that it was accepted only from what comes next. */
static ending converse(probe *p, SSL *ssl) {
    for (bool greeted = false;;) {
        char bytes[4096];
        ERR_clear_error();
        int result =
            greeted ? SSL_read(ssl, bytes, 1) : SSL_write(ssl, preface, sizeof preface - 1);
        if (result > 0 && greeted)
            return ANSWERED;
        if (result > 0) {
            greeted = true;
            continue;
        }
        if (SSL_get_error(ssl, result) != SSL_ERROR_WANT_READ)
            return explain_tls_failure(p);
        for (int size; (size = BIO_read(SSL_get_wbio(ssl), bytes, sizeof bytes)) > 0;)
            send_all(p, bytes, (size_t)size);
        ending heard = receive(p, SSL_get_rbio(ssl));
        if (heard != ANSWERED)
            return heard == HUNG_UP && p->asked_for_certificate ? UNCERTIFIED : heard;
    }
}

static ending probe_with_tls(probe *p) {
    p->asked_for_certificate = false;
    p->fault.status = MUSTER_OK;
    SSL *ssl = open_socket(p) ? new_client(p) : NULL;
    ending result = ssl ? converse(p, ssl) : SILENCE;
    SSL_free(ssl);
    ERR_clear_error();
    if (p->socket >= 0)
        close(p->socket);
    return result;
}

/* Verdicts, which go in the probe's fault. */

/* gRPC sends no alert, so the reason has to be found in our own certificate. */
static void explain_refusal(probe *p) {
    const mu_pem *chain = &p->files->chain;
    if (!chain->certificates) {
        mu_error_set(&p->fault, MUSTER_DENIED,
                     "it demands a client certificate (mutual TLS), and this process has none; set "
                     "MUSTER_TLS_CERTIFICATE and MUSTER_TLS_KEY");
        return;
    }
    X509 *own = sk_X509_value(chain->certificates, 0);
    char issuer[MU_PEM_PHRASE_SIZE];
    if (X509_check_purpose(own, X509_PURPOSE_SSL_CLIENT, 0) != 1)
        mu_error_set(&p->fault, MUSTER_DENIED,
                     "that is not for clients; have it issued for both serverAuth and clientAuth");
    else if (mu_pem_check_chain_dates(chain, &p->fault) == MUSTER_OK)
        mu_error_set(&p->fault, MUSTER_DENIED,
                     "that is not trusted there; it is signed by \"%s\", which must be among the "
                     "authorities in the other end's MUSTER_TLS_AUTHORITY",
                     mu_pem_format_name(X509_get_issuer_name(own), issuer));
    mu_error_wrap(&p->fault, "it refuses this process's certificate");
}

static void diagnose_tls(probe *p) {
    ending result = probe_with_tls(p);
    /* A server that is stopping also hangs up, but then takes no second connection. */
    if (result == UNCERTIFIED)
        result = probe_with_tls(p);
    if (result == UNCERTIFIED)
        explain_refusal(p);
    else if (result == NOT_TLS ||
             (result == HUNG_UP && probe_plainly(p) == ANSWERED && !heard_tls(p)))
        mu_error_set(&p->fault, MUSTER_DENIED,
                     "it speaks plain text, and this process only TLS; give both ends the "
                     "MUSTER_TLS_ settings and a grpcs:// store");
}

static void diagnose_plain_text(probe *p) {
    ending result = probe_plainly(p);
    if (result == SILENCE || heard_http2(p))
        return;
    if (result == ANSWERED && !heard_tls(p)) {
        mu_error_set(&p->fault, MUSTER_PROTOCOL, "what answers does not speak gRPC");
        return;
    }
    probe_with_tls(p);
    p->fault.status = MUSTER_OK;
    if (heard_tls(p))
        mu_error_set(&p->fault, MUSTER_DENIED,
                     "it speaks only TLS, and this process plain text; give both ends the "
                     "MUSTER_TLS_ settings and a grpcs:// store");
}

bool mu_diagnose(const mu_tls_files *files, const mu_address *address, const char *name,
                 mu_error *error) {
    probe p = {
        .files = files, .address = address, .name = name, .deadline_ms = now_ms() + PATIENCE_MS};
    if (files->authorities.certificates)
        diagnose_tls(&p);
    else
        diagnose_plain_text(&p);
    if (p.fault.status)
        *error = p.fault;
    return p.fault.status != MUSTER_OK;
}
