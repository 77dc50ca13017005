/* A gRPC server of any methods, as the module offers it to the front door: calls arrive as
 * exchanges of messages, which are plain bytes. No gRPC type appears here.
 *
 * Events run one at a time, on the server's own thread. An exchange may be used from any thread,
 * by one at a time, until it has been finished. It must be finished, even if it was cancelled. */
#ifndef MU_GRPC_SERVER_H
#define MU_GRPC_SERVER_H

#include "rpc/base/settings.h"
#include "rpc/transport/address.h"

typedef struct mu_grpc_server mu_grpc_server;
typedef struct mu_grpc_exchange mu_grpc_exchange;

typedef enum mu_grpc_code {
    MU_GRPC_OK = 0,
    MU_GRPC_CANCELLED = 1,
    MU_GRPC_UNKNOWN = 2,
    MU_GRPC_INVALID_ARGUMENT = 3,
    MU_GRPC_DEADLINE_EXCEEDED = 4,
    MU_GRPC_NOT_FOUND = 5,
    MU_GRPC_PERMISSION_DENIED = 7,
    MU_GRPC_RESOURCE_EXHAUSTED = 8,
    MU_GRPC_UNIMPLEMENTED = 12,
    MU_GRPC_INTERNAL = 13,
    MU_GRPC_UNAVAILABLE = 14,
    MU_GRPC_UNAUTHENTICATED = 16,
} mu_grpc_code;

/* Memory from malloc(), which goes with the struct. */
typedef struct mu_grpc_bytes {
    unsigned char *data; /* NULL for no message, as opposed to an empty one */
    size_t size;
} mu_grpc_bytes;

/* What a call's headers say. The strings are NULL if absent, and last as long as the exchange. */
typedef struct mu_grpc_headers {
    const char *path, *authorization, *worker;
    mu_time timeout;
    bool certified; /* the client's certificate has been verified */
} mu_grpc_headers;

typedef struct mu_grpc_trailer {
    const char *key, *value; /* the key is static, or NULL for no trailer */
} mu_grpc_trailer;

typedef struct mu_grpc_outcome {
    mu_grpc_code code;
    const char *text;
    mu_grpc_trailer trailers[3];
} mu_grpc_outcome;

/* `owner` is what on_call returned. If that was NULL, the exchange has no further events. */
typedef struct mu_grpc_server_events {
    void *(*on_call)(void *context, mu_grpc_exchange *exchange, const mu_grpc_headers *headers);
    void (*on_read)(void *owner, mu_grpc_bytes message); /* none, once the client has no more */
    void (*on_written)(void *owner);
    void (*on_cancel)(void *owner);
    void (*on_end)(void *owner); /* the last, once the outcome has been sent or cannot be */
} mu_grpc_server_events;

typedef struct mu_grpc_server_plan {
    const mu_settings *settings; /* the address, and the TLS files */
    mu_addresses addresses;      /* what that address resolves to */
    const mu_grpc_server_events *events;
    void *context;
    size_t max_message_size;
    int max_calls;       /* on one connection */
    size_t max_buffered; /* past this, gRPC sheds calls and connections */
} mu_grpc_server_plan;

typedef struct mu_grpc_server_ops {
    /* Binds the port. Clients wait in its backlog until the server is started. NULL on failure. */
    mu_grpc_server *(*open)(const mu_grpc_server_plan *plan, int *port, mu_error *error);
    void (*start)(mu_grpc_server *server);
    /* Cancels what is in progress, blocks until every exchange has ended, and frees the server. */
    void (*close)(mu_grpc_server *server);

    /* One read and one write at a time. A last message counts as a write. */
    void (*read)(mu_grpc_exchange *exchange);
    void (*write)(mu_grpc_exchange *exchange, mu_grpc_bytes message);
    void (*finish)(mu_grpc_exchange *exchange, mu_grpc_bytes last, const mu_grpc_outcome *outcome);
} mu_grpc_server_ops;

/* In the module. */
extern const mu_grpc_server_ops mu_grpc_server_table;

#endif
