/* Where calls meet remote references. rpc/reference fills these in when it is first needed, and
 * until then a call pays only for testing a few words that are zero. */
#ifndef MU_CORE_REFERENCES_H
#define MU_CORE_REFERENCES_H

#include "rpc/core/core.h"
#include "rpc/wire/descriptor.h"

#define MU_REFERENCE_PREFIX "muster.reference."

/* The references that are in a message's body, which it holds. */
struct mu_cargo {
    void (*drop)(mu_cargo *cargo);
    bool shipped; /* the message may reach its receiver */
};

/* How many bytes at each end of a body are known not to be the start of a reference. */
typedef struct mu_margins {
    size_t head, tail;
} mu_margins;

struct mu_reference_ops {
    /* `*cargo` stays NULL if the body has no reference in it. */
    muster_status (*pack)(mu_core *core, const muster_message *message, mu_margins margins,
                          const char *receiver, mu_cargo **cargo, mu_error *error);
    mu_cargo *(*unpack)(mu_core *core, const muster_message *message);

    /* For a call that has a subject or a result. */
    void (*call_started)(mu_call *call);
    void (*call_retired)(mu_call *call);

    /* For such a request. `detain` is true if it will dispatch or refuse the request later. The
     * first of `keep` and `conclude` to come decides what the result is. */
    muster_status (*bind)(mu_request *request, const mu_descriptor *descriptor, mu_error *error);
    bool (*detain)(mu_request *request);
    muster_status (*keep)(mu_request *request, const muster_message *reply, mu_error *error);
    void (*conclude)(mu_request *request, muster_status status, int code, const char *text);
    void (*unbind)(mu_request *request);

    /* With mu_core_stop(), mu_request_release_abandoned() and mu_core_destroy(). */
    void (*stop)(mu_core *core);
    void (*release_abandoned)(mu_core *core);
    void (*destroy)(mu_core *core);
};

static inline muster_status mu_core_need_references(mu_core *core, mu_error *error) {
    if (core->references)
        return MUSTER_OK;
    if (core->host.open_references)
        return core->host.open_references(core, error);
    mu_error_set(error, MUSTER_NO_FUNCTION, "this worker has no remote references");
    return MUSTER_NO_FUNCTION;
}

static inline void mu_cargo_drop(mu_cargo **cargo) {
    mu_cargo *dropped = *cargo;
    if (!dropped)
        return;
    *cargo = NULL;
    dropped->drop(dropped);
}

#endif
