/* The library's side of the gRPC module: the functions that it lends. Any thread may load it. */
#include "rpc/base/module.h"
#include "rpc/grpc/module.h"

const mu_grpc_module *mu_grpc_load(mu_error *error) {
    static const mu_grpc_host host = {
        .clock = mu_clock,
        .socket_open = mu_socket_open,
        .socket_close = mu_socket_close,
        .socket_listen = mu_socket_listen,
        .socket_error = mu_socket_error,
        .tcp_listen = mu_tcp_listen,
        .tcp_listening = mu_tcp_listening,
        .tcp_detach = mu_tcp_detach,
        .find_target = mu_tcp_find_target,
        .explain_listen = mu_tcp_explain_listen,
    };
    static mu_module module = {.name = "grpc", .option = "MUSTER_WITH_GRPC", .host = &host};
    return mu_module_load(&module, error);
}
