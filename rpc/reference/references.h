/* Remote references, for one core. docs/references.md has the protocol and why it is safe.
 *
 *   object.c    at the owner: objects, who holds them, and the requests that wait for them
 *   holder.c    at a holder: one reference for each object, and what its owner has been told
 *   cargo.c     references in messages, held by the sender until the receiver holds them
 *   mark.c      finding them there
 *   missive.c   the calls that all of these make
 *   bulk.c      searching and copying large messages without the lock
 *   public.c    <muster/reference.h>
 *
 * All but the last two are as the core is: no I/O, threads or clock, and one thread at a time. */
#ifndef MU_REFERENCE_REFERENCES_H
#define MU_REFERENCE_REFERENCES_H

#include <muster/reference.h>

#include "rpc/reference/mark.h"

#define MU_REFERENCE_HOLD MU_REFERENCE_PREFIX "hold"
#define MU_REFERENCE_DROP MU_REFERENCE_PREFIX "drop"
#define MU_REFERENCE_FAIL MU_REFERENCE_PREFIX "fail"
#define MU_REFERENCE_CONFIRM MU_REFERENCE_PREFIX "confirm"
#define MU_REFERENCE_WAIT MU_REFERENCE_PREFIX "wait"
#define MU_REFERENCE_FETCH MU_REFERENCE_PREFIX "fetch"

/* Offsets in the bodies of HOLD, DROP and FAIL. That of CONFIRM is a row of ids. */
enum {
    MU_NOTE_ID = 0,
    MU_NOTE_CREATES = 8, /* HOLD */
    MU_NOTE_STATUS = 8,  /* FAIL */
    MU_NOTE_TEXT = 9,    /* FAIL */
};

struct mu_references {
    mu_table objects, holdings; /* as an owner */
    mu_table held;              /* muster_reference, until the core stops */
    mu_list handovers;          /* cargo that has been sent */
    size_t passable;            /* how many of `held` a body could have in it */
    mu_mark mark;
    mu_observer observer;
};

/* For mu_core_host.open_references. `fetch` is an ordinary handler, so it is the host's. */
muster_status mu_references_open(mu_core *core, muster_handler fetch, mu_error *error);

/* That, with the fetch of a real agent. */
muster_status mu_references_open_in_agent(mu_core *core, mu_error *error);

#endif
