/* A pipe's handshake, and the choice of one pipe where two workers dial each other at once.
 *
 * An acceptor does not answer an authenticated dial while it still has a pipe to that peer, so that
 * the old one is read to its end first; nor while its own dial has got as far and outranks it. It
 * sends no frame until the dialler has, so a dial that was given up carries nothing. */
#ifndef MU_CORE_OPENING_H
#define MU_CORE_OPENING_H

#include "rpc/core/pipe.h"

/* Each takes a new link. A dial's failure goes to its peer. */
void mu_opening_dial(mu_peer *peer, mu_link *link);
void mu_opening_accept(mu_core *core, mu_link *link);

/* The link's events. Each may destroy the pipe. */
void mu_opening_greet(mu_pipe *pipe);
void mu_opening_read(mu_pipe *pipe);

/* Welcomes the peer's offer if nothing is in its way. */
void mu_opening_settle(mu_peer *peer);

/* Opens a welcomed pipe. */
void mu_opening_finish(mu_pipe *pipe);

void mu_opening_destroy(mu_pipe *pipe);

#endif
