/* What a session needs of its watches. */
#ifndef MU_SESSION_WATCH_H
#define MU_SESSION_WATCH_H

#include <muster/store.h>

/* Frees those that the user has not. The runtime must have stopped. */
void mu_watches_destroy(muster_store *session);

#endif
