/* A real core with a real store client, named "self", on links in memory. The target plays its
 * store and its peers, and program.h plays its user. */
#ifndef TESTS_FUZZ_WORKER_H
#define TESTS_FUZZ_WORKER_H

#include "proto/store.pb-c.h"
#include "rpc/core/core.h"
#include "tests/fuzz/network.h"

typedef struct fuzz_worker {
    mu_core core;
    mu_settings settings;
    mu_scheduler scheduler;
    mu_transport transport;
    fuzz_link *store;
    fuzz_link *dialled;  /* its latest dial, until the target takes it */
    fuzz_link *incoming; /* waits to be accepted */
} fuzz_worker;

/* Opens the session and starts to join, with settings that the input has a say in. */
void fuzz_worker_start(fuzz_worker *worker, fuzz_input *input);

/* Requires that stopping leaves nothing behind. */
void fuzz_worker_stop(fuzz_worker *worker);

/* Gives the worker's oldest request the answer of a store in which "a" and "b" are live too. False
 * if there was none. */
bool fuzz_worker_serve(fuzz_worker *worker);

Mu__Store__Member fuzz_member(char *name, uint64_t sequence);

#endif
