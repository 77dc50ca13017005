/* Visitors: holders of the token who look into a job without joining it. The store knows nothing of
 * them, so a visitor does all the dialling, and a worker knows it only while there is a pipe or is
 * about to be one again. Visitors' pipes take room in the pool, and are in no counter. */
#ifndef MU_CORE_VISITOR_H
#define MU_CORE_VISITOR_H

#include "rpc/core/peer.h"

/* A visitor's call to this, with no payload, is answered by the core itself with a mu.pipe.Report.
 * It is no work: shutdown neither waits for it nor takes another round. */
#define MU_REPORT_FUNCTION "muster.report"

void mu_visitor_name(mu_name name, uint64_t incarnation);

/* At the visitor: a pipe has closed by agreement. */
void mu_visitor_pipe_closed(mu_peer *worker);

/* At a worker. NULL, with the reason, if it cannot be let in. */
mu_peer *mu_visitor_admit(mu_core *core, uint64_t incarnation, mu_error *error);

/* For a visitor without a pipe: waits a while for it if it is owed something, or else drops it. */
void mu_visitor_miss(mu_peer *visitor);

void mu_visitor_dismiss_all(mu_core *core);

/* Packs the worker's report into memory that the caller frees. NULL without memory. */
void *mu_visitor_report(const mu_core *core, size_t *size);

#endif
