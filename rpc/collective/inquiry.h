/* Who is holding a collective up. A member knows only which neighbour it waits for, so it asks that
 * one, which asks the next, until the question reaches a member that has not started or does not
 * answer. A collective that is quick asks nothing. */
#ifndef MU_COLLECTIVE_INQUIRY_H
#define MU_COLLECTIVE_INQUIRY_H

#include "rpc/collective/hop.h"

/* Starts a new collective's timer, which asks while it is slow and once more at its deadline, and
 * then fails it. */
void mu_inquiry_watch(mu_collective *collective);

/* Answers a neighbour's question, or passes it on. */
void mu_inquiry_receive(mu_hop *hop);

/* The best that is known of what the running collective waits for. */
void mu_inquiry_explain(const muster_group *group, char text[MU_ERROR_SIZE]);

#endif
