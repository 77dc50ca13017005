#include "rpc/grpc/arguments.h"

#include <assert.h>
#include <limits.h>

#include "rpc/base/list.h"

static void add(mu_grpc_arguments *arguments, grpc_arg argument) {
    assert(arguments->all.num_args < mu_countof(arguments->each));
    arguments->each[arguments->all.num_args++] = argument;
}

void mu_grpc_arguments_add(mu_grpc_arguments *arguments, const char *key, int value) {
    add(arguments, (grpc_arg){GRPC_ARG_INTEGER, (char *)key, {.integer = value}});
}

void mu_grpc_arguments_add_pointer(mu_grpc_arguments *arguments, const char *key, void *value,
                                   const grpc_arg_pointer_vtable *vtable) {
    add(arguments, (grpc_arg){GRPC_ARG_POINTER, (char *)key, {.pointer = {value, vtable}}});
}

void mu_grpc_arguments_init(mu_grpc_arguments *arguments, size_t max_message_size) {
    arguments->all = (grpc_channel_args){.args = arguments->each};
    /* By default http_proxy diverts even loopback, two servers share one port without a word, and
     * equal channels share a connection, which outlives the one that is closed. */
    mu_grpc_arguments_add(arguments, GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    mu_grpc_arguments_add(arguments, GRPC_ARG_ALLOW_REUSEPORT, 0);
    mu_grpc_arguments_add(arguments, GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    mu_grpc_arguments_add(arguments, GRPC_ARG_ENABLE_RETRIES, 0);
    mu_grpc_arguments_add(arguments, GRPC_ARG_ENABLE_CHANNELZ, 0);
    mu_grpc_arguments_add(arguments, GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH,
                          max_message_size < INT_MAX ? (int)max_message_size : INT_MAX);
}
