/* The bytes that open an exported reference, and the search for them in a body. They come from the
 * job's token, so nobody outside the job can write data that passes for a reference. Any thread. */
#ifndef MU_REFERENCE_MARK_H
#define MU_REFERENCE_MARK_H

#include <muster/reference.h>

#include "rpc/core/references.h"

typedef struct mu_mark {
    unsigned char bytes[8];
} mu_mark;

mu_mark mu_mark_derive(const mu_token *token, const char *job);

/* Steps through the exported references that start between the margins: pass NULL for the first. */
const unsigned char *mu_mark_next(const mu_mark *mark, const muster_message *message,
                                  mu_margins margins, const unsigned char *previous);

/* Counts them, and widens the margins as far as they go. */
size_t mu_mark_survey(const mu_mark *mark, const muster_message *message, mu_margins *margins);

#endif
