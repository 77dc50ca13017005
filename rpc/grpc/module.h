/* What the library and the gRPC module offer each other. Both include this, so it names no type of
 * gRPC's.
 *
 * The module has its own copy of rpc/base/error.c, so it reports through a mu_error, and never
 * through the thread's last error. */
#ifndef MU_GRPC_MODULE_H
#define MU_GRPC_MODULE_H

#include "rpc/base/settings.h"
#include "rpc/transport/socket.h"
#include "rpc/transport/tcp.h"

/* The library's functions. */
typedef struct mu_grpc_host {
    __typeof__(mu_clock) *clock;
    __typeof__(mu_socket_open) *socket_open;
    __typeof__(mu_socket_close) *socket_close;
    __typeof__(mu_socket_listen) *socket_listen;
    __typeof__(mu_socket_error) *socket_error;
    __typeof__(mu_tcp_listen) *tcp_listen;
    __typeof__(mu_tcp_listening) *tcp_listening;
    __typeof__(mu_tcp_detach) *tcp_detach;
    __typeof__(mu_tcp_find_target) *find_target;
    __typeof__(mu_tcp_explain_listen) *explain_listen;
} mu_grpc_host;

/* The module's. Links and transports behave as in transport.h. The settings say whether there is
 * TLS and with which certificates, and are not kept. */
typedef struct mu_grpc_module {
    /* As mu_tcp_listen(), with the address "grpc://..." or "grpcs://...". It stores where it
     * listens in `listening`. */
    mu_transport *(*listen)(mu_loop *loop, const mu_tcp_options *options,
                            const mu_settings *settings, mu_address *listening, mu_error *error);

    /* As mu_tcp_dial(). `name` is the host as the user wrote it, or NULL. */
    mu_link *(*dial)(mu_loop *loop, const mu_address *address, const char *name,
                     const mu_settings *settings, mu_error *error);

    /* As mu_tcp_ends(), for a dialled link, except that the local port is 0. */
    void (*ends)(const mu_link *link, mu_address *local, mu_address *remote);

    /* As mu_credentials_diagnose(), for a connection that was not gRPC's. Does not start gRPC. */
    bool (*diagnose)(const mu_settings *settings, const mu_address *address, mu_error *error);

    const struct mu_grpc_server_ops *server; /* for the front door */
} mu_grpc_module;

/* In the library: loads the module, as mu_module_load(). */
const mu_grpc_module *mu_grpc_load(mu_error *error);

/* In the module. */
extern const mu_grpc_host *mu_host;

#endif
