/* A reference, at its holder. However often a worker holds an object, its owner counts the worker
 * once: HOLD comes with the first use and DROP after the last. A reference has one missive, so the
 * owner hears these in order. */
#ifndef MU_REFERENCE_HOLDER_H
#define MU_REFERENCE_HOLDER_H

#include "rpc/reference/missive.h"
#include "rpc/reference/references.h"

typedef enum mu_standing {
    MU_REFERENCE_UNCOUNTED, /* the owner has yet to answer a HOLD */
    MU_REFERENCE_COUNTED,
    MU_REFERENCE_BROKEN, /* and it never will count it: see `failure` */
} mu_standing;

typedef struct muster_reference {
    mu_core *core;
    mu_table_node node;
    bool listed;   /* in the table */
    bool passable; /* its bytes have been seen here, so they may turn up in a body */
    uint64_t id;
    size_t uses; /* by the user, calls, messages and objects */

    mu_standing standing;
    mu_event settled; /* it is not uncounted, or the core has stopped */
    mu_list confirms; /* requests that wait for that */
    bool owes_drop;
    muster_status failure;
    char *failure_text; /* or NULL */

    mu_action advance;
    mu_missive missive;
    unsigned char note[MU_NOTE_TEXT]; /* the body of HOLD and DROP */
    unsigned char *obituary;          /* the body of a FAIL that is due or under way, or NULL */
    size_t obituary_size;
    mu_name owner;
} mu_reference;

/* Each gives a reference with one use more, or NULL. The first is for an object that is yet to be
 * filled, here or by a call. */
mu_reference *mu_reference_create(mu_core *core, const char *owner, mu_error *error);
mu_reference *mu_reference_import(mu_core *core, const unsigned char *bytes, mu_error *error);
void mu_reference_release(mu_reference *reference);

/* Only a settled reference may be written: a third worker must not reach the owner first. */
void mu_reference_export(mu_reference *reference, unsigned char *bytes);

/* The layout alone, for references that need not exist. */
void mu_reference_encode(const mu_mark *mark, uint64_t id, const char *owner, unsigned char *bytes);

/* What exported bytes stand for, if it is in use here. */
mu_reference *mu_reference_recognise(const mu_core *core, const unsigned char *bytes);

/* Refuses, with the reason, a reference that is known to be of no use. */
muster_status mu_reference_check(const mu_reference *reference, mu_error *error);

static inline bool mu_reference_is_local(const mu_reference *reference) {
    return strcmp(reference->owner, reference->core->name) == 0;
}

/* For references.c. */
void mu_reference_serve_confirm(muster_request *request, void *context);
void mu_reference_call_started(mu_call *call);
void mu_reference_call_retired(mu_call *call);
void mu_reference_stop_all(mu_core *core);

#endif
