/* An object, at its owner. It lives while it is pinned: by each worker that holds it, each request
 * that makes or uses it, and each reply that is sent from its memory. A holder is a live peer, so
 * the store reports its end whether or not there is a pipe. */
#ifndef MU_REFERENCE_OBJECT_H
#define MU_REFERENCE_OBJECT_H

#include "rpc/core/peer.h"
#include "rpc/core/request.h"
#include "rpc/reference/references.h"

typedef enum mu_object_state {
    MU_OBJECT_ANNOUNCED, /* by its creator, whose call has not arrived */
    MU_OBJECT_MAKING,
    MU_OBJECT_READY,
    MU_OBJECT_FAILED,
} mu_object_state;

struct mu_object {
    mu_core *core;
    mu_table_node node; /* its hash is the id */
    size_t pins;
    mu_object_state state;

    muster_object value; /* fixed once it is ready, so handlers read it without the lock */
    mu_block message;
    mu_margins margins; /* of that message */
    mu_cargo *cargo;

    muster_status status; /* if it failed */
    int code;
    char *text; /* or NULL */

    mu_list detained; /* requests, in the order of their arrival */
    mu_action resume;
    mu_task destruction;
};

mu_object *mu_object_find(const mu_core *core, uint64_t id);
void mu_object_unpin(mu_object *object);

/* Filling copies the value's message, unless these have: the second needs no lock, only a pin. */
muster_status mu_object_reserve(mu_object *object, const muster_message *message, mu_error *error);
void mu_object_copy(mu_object *object, const muster_message *message);

/* Makes the object ready. Unless this fails the value will be destroyed with it, even if the object
 * had failed. */
muster_status mu_object_fill(mu_object *object, const muster_object *value, mu_error *error);

/* Each may be repeated. */
muster_status mu_object_hold(mu_peer *holder, uint64_t id, bool creates, mu_error *error);
void mu_object_drop(mu_peer *holder, uint64_t id);
void mu_object_drop_all(const mu_peer *holder);

/* For references.c. */
void mu_object_serve_hold(muster_request *request, void *context);
void mu_object_serve_drop(muster_request *request, void *context);
void mu_object_serve_fail(muster_request *request, void *context);
muster_status mu_object_bind(mu_request *request, const mu_descriptor *descriptor, mu_error *error);
bool mu_object_detain(mu_request *request);
muster_status mu_object_keep_reply(mu_request *request, const muster_message *reply,
                                   mu_error *error);
void mu_object_conclude(mu_request *request, muster_status status, int code, const char *text);
void mu_object_unbind(mu_request *request);
void mu_object_release_abandoned(mu_core *core);

#endif
