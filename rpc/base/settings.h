/* muster_options with the environment and the defaults filled in, and every value checked. */
#ifndef MU_BASE_SETTINGS_H
#define MU_BASE_SETTINGS_H

#include <limits.h>

#include "rpc/base/log.h"
#include "rpc/base/name.h"
#include "rpc/base/url.h"

enum {
    MU_MAX_WORLD_SIZE = 1 << 20
};

/* Who reads: each takes only the settings that it uses, so that a stray variable cannot stop it. */
typedef enum mu_settings_scope {
    MU_SETTINGS_SERVER,  /* authentication, TLS and logging */
    MU_SETTINGS_SESSION, /* and store, job, join_timeout and liveness_timeout */
    MU_SETTINGS_HOST,    /* and store_host, for a session that may host its store */
    MU_SETTINGS_AGENT,   /* everything */
} mu_settings_scope;

/* The text options that few jobs set, and that therefore share their room. */
typedef enum mu_rare_text {
    MU_TLS_CERTIFICATE,
    MU_TLS_KEY,
    MU_TLS_AUTHORITY,
    MU_TLS_NAME,
    MU_GRPC_TOKEN,
    MU_GRPC_AUTHORITY,
    MU_GRPC_CERTIFICATE, /* the door's, which is the job's unless it has its own */
    MU_GRPC_KEY,
    MU_RARE_TEXTS,
} mu_rare_text;

typedef struct mu_rare_texts {
    uint16_t starts[MU_RARE_TEXTS]; /* one more than the offset, or 0 if unset */
    uint16_t used;
    char bytes[3072];
} mu_rare_texts;

/* How the workers find a store whose URL nobody gave. */
typedef struct mu_venue {
    bool is_implied;  /* the store's URL follows from the launcher's variables */
    bool on_loopback; /* all the workers are on this host */
    int master_port;  /* where PyTorch's TCPStore may answer on the store's host, or 0; if the
                       * store's  own port is 0, it is sure to */
} mu_venue;

/* Holds no pointer but the logger's, and strings that are unset are empty. */
typedef struct mu_settings {
    mu_url store; /* MU_URL_NONE for a job of one */
    mu_name job, name;
    int rank;       /* -1 to have one assigned */
    int world_size; /* 0 for an elastic job */
    muster_switch store_host;
    mu_endpoint master; /* an empty host if unset */
    mu_venue venue;

    mu_name role;
    int role_index, local_rank; /* -1 if unknown */
    int replica;

    bool auth;
    char token[1024], token_file[PATH_MAX];

    bool tls, tls_mutual;    /* of the store and the pipes */
    mu_endpoint grpc_listen; /* an empty host for no door; port 0 for any */
    bool grpc_auth;          /* then there is a token, an authority, or both */
    size_t grpc_max_message_size;
    mu_rare_texts rare;

    muster_transport transport; /* under TLS, gRPC or shared memory */
    int max_pipes;
    bool mesh;
    char interface[64];
    mu_endpoint advertise;     /* port 0 for the one listened on */
    int first_port, last_port; /* 0 for any */

    mu_time join_timeout, call_timeout, shutdown_timeout, liveness_timeout, idle_timeout;
    mu_time poll;
    bool poll_adapts; /* `poll` was not set */

    int handler_threads, max_threads;
    size_t max_message_size, max_queued_bytes;

    mu_logger logger;
} mu_settings;

/* `options` may be NULL. An error names the option or variable, its value and the accepted form. */
muster_status mu_settings_read(mu_settings *settings, const muster_options *options,
                               mu_settings_scope scope, mu_error *error);

/* Fills in what neither an option nor its variable gave, before the defaults do. Of an implied
 * store at an address it leaves the scheme open. */
typedef muster_status (*mu_settings_completer)(mu_settings *settings, muster_options *merged,
                                               mu_error *error);
muster_status mu_settings_read_with(mu_settings *settings, const muster_options *options,
                                    mu_settings_scope scope, mu_settings_completer complete,
                                    mu_error *error);

/* Of a store whose URL the user has not chosen. */
static inline mu_url_scheme mu_default_store_scheme(const mu_settings *settings) {
    return settings->tls ? MU_URL_GRPCS : MU_URL_TCP;
}

/* NULL if it is unset. */
static inline const char *mu_settings_text(const mu_settings *settings, mu_rare_text which) {
    size_t start = settings->rare.starts[which];
    return start ? settings->rare.bytes + start - 1 : NULL;
}

#endif
