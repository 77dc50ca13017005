/* The files of make-certificates, for tests that link test_certificates and require the CTest
 * fixture `certificates`. */
#ifndef TESTS_TLS_CERTIFICATES_H
#define TESTS_TLS_CERTIFICATES_H

#define PEM(name) CERTIFICATES "/" name ".pem"
#define KEY(name) CERTIFICATES "/" name ".key"

/* Fields of muster_options. */
#define SHOWS(name) .tls_certificate = PEM(name), .tls_key = KEY(name)
#define TRUSTS(name) .tls_authority = PEM(name)
#define TLS_AS(name) SHOWS(name), TRUSTS("authority")

#endif
