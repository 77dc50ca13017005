/* The calls, requests and credit in progress with a peer, taken together. For peer.c. */
#ifndef MU_CORE_CONVERSATION_H
#define MU_CORE_CONVERSATION_H

#include "rpc/core/peer.h"

void mu_conversation_init(mu_peer *peer);

/* Lets go whatever credit and room now allow. */
void mu_conversation_advance(mu_peer *peer);

/* Whether anything is waiting for a pipe. */
bool mu_conversation_has_frames(const mu_peer *peer);

/* Both close the pipe, orphan the requests and keep the calls that were not begun. After a cut the
 * sent calls fail soon; after an end, now. */
void mu_conversation_cut(mu_peer *peer, const mu_error *why);
void mu_conversation_end(mu_peer *peer, const mu_error *why, muster_delivery delivery);

void mu_conversation_fail_unsent(mu_peer *peer, const mu_error *why);

#endif
