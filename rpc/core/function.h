/* The functions that a worker serves. One stays for life, so requests may point at it. */
#ifndef MU_CORE_FUNCTION_H
#define MU_CORE_FUNCTION_H

#include <muster/handler.h>

#include "rpc/core/core.h"

typedef struct mu_function {
    mu_table_node node;
    mu_name name;
    muster_handler handler;
    muster_place_callback place;
    void *context;
    muster_handler_mode mode;
    mu_strand strand; /* if serial */
    bool immediate;   /* see below */
    int slow_runs;    /* for the scheduler */
    bool brief;       /* its tasks are */
} mu_function;

muster_status mu_function_add(mu_core *core, const char *name, muster_handler handler,
                              void *context, const muster_handler_options *options,
                              mu_error *error);

/* A function of the library's own, whose handler runs under the lock as soon as its request has
 * arrived, even at a worker that is leaving. It answers by mu_request_fail(). */
muster_status mu_function_add_immediate(mu_core *core, const char *name, muster_handler handler,
                                        void *context, mu_error *error);

/* Takes back the function that has this context, if there is one. Only before any request can have
 * found it. */
void mu_function_withdraw(mu_core *core, const void *context);

/* `name` is not terminated. NULL, with MUSTER_NO_FUNCTION and a suggestion, if there is none; or
 * with MUSTER_DENIED, if the name is reserved and the request is from `outside` the job. */
mu_function *mu_function_find(mu_core *core, const char *name, size_t size, bool outside,
                              mu_error *error);

void mu_function_destroy_all(mu_core *core);

#endif
