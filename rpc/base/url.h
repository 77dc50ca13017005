/* Store URLs and HOST:PORT pairs, as text. Nothing here resolves a name. */
#ifndef MU_BASE_URL_H
#define MU_BASE_URL_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "rpc/base/error.h"

typedef struct mu_endpoint {
    char host[256]; /* an IPv6 address has no brackets here */
    int port;
} mu_endpoint;

typedef enum mu_url_scheme {
    MU_URL_NONE,
    MU_URL_TCP,
    MU_URL_FILE,
    MU_URL_GRPC,
    MU_URL_GRPCS,
    MU_URL_REDIS,
} mu_url_scheme;

/* The user and the password are decoded, and empty if they were not given. */
typedef struct mu_redis_login {
    char user[256], password[1024];
    int database;
    char url[2560]; /* as given, so never for a message */
} mu_redis_login;

typedef struct mu_url {
    mu_url_scheme scheme;
    mu_endpoint endpoint; /* all but file; port 0 is accepted, for listening */
    union {
        char path[PATH_MAX];  /* file */
        mu_redis_login login; /* redis */
    };
} mu_url;

enum {
    MU_ENDPOINT_TEXT_SIZE = 272,
    MU_URL_TEXT_SIZE = MU_ENDPOINT_TEXT_SIZE + 16,
    MU_URL_DISPLAY_SIZE = 320,
};

muster_status mu_url_parse(mu_url *url, const char *text, mu_error *error);

/* Any text that was given as a URL, cut short and less whatever may be a password. For messages. */
const char *mu_url_display(const char *text, char shown[MU_URL_DISPLAY_SIZE]);

/* "tcp", "grpcs" and so on. Not for MU_URL_NONE. */
const char *mu_url_scheme_name(mu_url_scheme scheme);

static inline bool mu_url_has_endpoint(const mu_url *url) {
    return url->scheme != MU_URL_NONE && url->scheme != MU_URL_FILE;
}

/* HOST, HOST:PORT, [IPV6], [IPV6]:PORT, or a bare IPv6 address. A missing port is 0. */
muster_status mu_endpoint_parse(mu_endpoint *endpoint, const char *text, mu_error *error);

/* Writes HOST:PORT, with brackets where they are needed, and returns `text`. */
const char *mu_endpoint_format(const mu_endpoint *endpoint, char text[MU_ENDPOINT_TEXT_SIZE]);

/* Likewise SCHEME://HOST:PORT. */
const char *mu_url_format(mu_url_scheme scheme, const mu_endpoint *endpoint,
                          char text[MU_URL_TEXT_SIZE]);

#endif
