/* An agent's settings. */
#ifndef MUSTER_OPTIONS_H
#define MUSTER_OPTIONS_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <muster/error.h>

/* The longest timeout and the shortest; 0 means the default. With MUSTER_NO_WAIT a wait for a
 * future, a key, a worker or a drain only looks, and a call has expired as it starts. */
#define MUSTER_FOREVER HUGE_VAL
#define MUSTER_NO_WAIT 1e-9

/* For the settings where zero is a value: `.rank = MUSTER_SET(0)`. */
typedef struct muster_optional_int {
    int value;
    bool set;
} muster_optional_int;

typedef struct muster_optional_seconds {
    double value;
    bool set;
} muster_optional_seconds;

/* clang-format off */
#define MUSTER_SET(value) {(value), true}
/* clang-format on */

typedef enum muster_switch {
    MUSTER_UNSET = 0,
    MUSTER_ON,
    MUSTER_OFF,
    MUSTER_AUTO,
} muster_switch;

typedef enum muster_transport {
    MUSTER_TRANSPORT_UNSET = 0,
    MUSTER_TRANSPORT_AUTO, /* shared memory where it can be had, else TCP; with TLS, gRPC */
    MUSTER_TRANSPORT_TCP,
    MUSTER_TRANSPORT_SHM,
    MUSTER_TRANSPORT_GRPC,
} muster_transport;

typedef enum muster_log_level {
    MUSTER_LOG_UNSET = 0,
    MUSTER_LOG_OFF,
    MUSTER_LOG_ERROR,
    MUSTER_LOG_WARNING, /* the default; includes the progress of slow waits */
    MUSTER_LOG_INFO,
    MUSTER_LOG_DEBUG,
} muster_log_level;

/* Receives one line without its newline, on any thread, perhaps with the agent locked: it must
 * return promptly and must not call Muster. */
typedef void (*muster_log_callback)(muster_log_level level, const char *line, void *context);

/* A field left at zero takes the environment variable of the same name (`max_pipes` is
 * MUSTER_MAX_PIPES), and failing that the default given here. */
typedef struct muster_options {
    /* Identity. What is not set comes from torchrun, mpirun or srun; else this is a job of one. */
    const char *store;        /* tcp://, grpc://, grpcs:// or redis://HOST:PORT, or file://PATH */
    const char *master;       /* without a store: HOST:PORT, for MASTER_ADDR and MASTER_PORT */
    const char *job;          /* "default" */
    const char *name;         /* "worker<rank>" */
    muster_optional_int rank; /* the lowest that is free */
    int world_size;           /* needed with a store, unless the job is elastic */
    muster_switch elastic;    /* off; on, the job has no fixed size and join waits for nobody;
                               * auto, on if there is a place to meet and nobody gives a size */
    muster_switch store_host; /* auto: rank 0 hosts a store whose address is its own and free */

    /* Authentication. */
    const char *token;      /* else token_file */
    const char *token_file; /* else a file of the user's, made on first use */
    muster_switch auth;     /* on */

    /* Pipes. */
    muster_transport transport; /* auto */
    int max_pipes;              /* at least 2; from the descriptor limit */
    muster_switch mesh;         /* off; on, join opens a pipe to every other worker */
    const char *interface;      /* advertise this interface's address, such as "eth1" */
    const char *advertise;      /* advertise HOST or HOST:PORT, as behind a port mapping */
    const char *port_range;     /* listen on PORT or in FIRST-LAST; the advertised port, or any */

    /* Time. */
    double join_timeout;          /* 30 minutes; also for waits on workers and keys */
    double call_timeout;          /* 60 s */
    double shutdown_timeout;      /* forever; also for leaving */
    double liveness_timeout;      /* 30 s of silence is a death */
    double idle_timeout;          /* 60 s with no call in progress closes a pipe */
    muster_optional_seconds poll; /* always poll this long before sleeping; unset, 50 to 200 us
                                   * and only while that pays */

    /* Limits. */
    int handler_threads;     /* 32 run at once, those waiting in Muster aside; see max_threads */
    int max_threads;         /* 512 handlers in all; the upper half is kept for nested calls */
    size_t max_message_size; /* 16 GiB */
    size_t max_queued_bytes; /* 64 MiB wait for one peer before senders are slowed */

    /* Logging. */
    muster_log_level log;             /* warning */
    muster_log_callback log_callback; /* standard error; no variable */
    void *log_context;

    /* TLS, from PEM files. Any of these puts the store and the pipes under TLS, or is refused. */
    const char *tls_certificate; /* this process's, followed by any intermediates */
    const char *tls_key;         /* its key, with no passphrase */
    const char *tls_authority;   /* the authorities that this process trusts */
    const char *tls_name;        /* the name that peers' certificates bear; the host dialled */
    muster_switch tls_mutual;    /* off; on, whoever connects must show a certificate too */

    /* The front door, through which any gRPC client may call the job. */
    muster_switch grpc_auth;      /* as `auth`; off, callers need neither token nor certificate */
    const char *grpc_listen;      /* HOST:PORT; no door */
    const char *grpc_token;       /* callers' bearer token, which must not be the job's */
    const char *grpc_authority;   /* PEM file: who signs callers' certificates; not the job's */
    const char *grpc_certificate; /* tls_certificate; with neither, the door is in the clear */
    const char *grpc_key;         /* tls_key */
    size_t grpc_max_message_size; /* 64 MiB in a request */

    /* This worker's place, for the program to ask about: see muster_role(). */
    const char *role;               /* "worker" */
    muster_optional_int role_index; /* the rank */
    muster_optional_int local_rank; /* among the job's workers on this host; unknown */
    muster_optional_int replica;    /* which of several like jobs this is; 0 */

    uint64_t reserved[16];
} muster_options;

/* Reads a duration as the variables spell it: "30", "1.5s", "500ms", "50us", "2m", "1h", "none". */
MUSTER_API muster_status muster_parse_duration(const char *text, double *seconds);

#endif
