/* What the conformance tests need of a store's backend. All of it is for the main thread. */
#ifndef TESTS_STORE_BACKEND_H
#define TESTS_STORE_BACKEND_H

#include "rpc/base/agenda.h"
#include "rpc/core/store.h"

/* Each start gives an empty store. Stopping it, which may be repeated, leaves sessions to find that
 * out; finishing comes after they have been freed. */
void backend_start(void);
void backend_stop(void);
void backend_finish(void);

/* Gives a session that is ready, or NULL. */
mu_store *backend_open(const char *job, mu_time liveness_timeout);

/* Lets the sessions hear what has come, or waits a moment. */
void backend_turn(void);
mu_time backend_now(void);

/* While they are frozen, sessions that have a liveness timeout get no turns. */
void backend_freeze(bool frozen);

#endif
