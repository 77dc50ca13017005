/* What takes long for a large message, done ahead of the core so that the agent's lock can be let
 * go meanwhile. Each is for an agent that has references, and is called and returns with the lock.
 */
#ifndef MU_REFERENCE_BULK_H
#define MU_REFERENCE_BULK_H

#include "rpc/reference/references.h"

/* Leaves the core little of the body to search. */
void mu_bulk_survey(mu_core *core, const muster_message *message, mu_margins *margins);

/* Gives a pinned object its copy of `message`, which may be NULL, before it is filled. What cannot
 * be copied is left for the filling to refuse. */
void mu_bulk_copy(mu_object *object, const muster_message *message);

/* Whichever of these a reply needs. No other answer can be given after it. */
void mu_bulk_prepare_reply(mu_request *request, const muster_message *message);

#endif
