/* Sessions and questions for tests of the mu_store interface. Everything made here lasts until the
 * test ends, and all of it is for the main thread. */
#ifndef TESTS_STORE_FIXTURE_H
#define TESTS_STORE_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "rpc/wire/token.h"
#include "store/client.h"
#include "tests/store/backend.h"

/* Seconds, for a timeout that is meant to expire. A backend whose server is another process sets a
 * longer one. */
#ifndef LIVENESS
#define LIVENESS 1
#endif

/* What came back, as text: "key=value", a bare key if it is missing, "name:rank" for a live member
 * with ":left" or ":dead" after any other, each followed by a space. */
typedef char transcript[256];

typedef struct session {
    mu_store *store;
    transcript news;
    mu_error loss;
    struct session *previous;
} session;

typedef struct question {
    mu_store_operation operation;
    session *asker;
    int answer_count;
    muster_status status;
    char text[MU_ERROR_SIZE];
    int64_t number;
    transcript result; /* of all its answers */
    uint64_t incarnation, sequence;
    struct question *previous;
} question;

int fixture_start(void **state);
int fixture_finish(void **state);
#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_start, fixture_finish)

#define UNTIL(condition)                                                                           \
    for (mu_time deadline_ = backend_now() + 60 * MU_SECOND; !(condition); backend_turn())         \
    assert_true(backend_now() < deadline_)

/* NULL only if memory ran out. */
session *open_session(const char *job, mu_time liveness_timeout);
session *visitor(void); /* of job "demo" */
void kill_session(session *self);

#define SUBMIT(self, kind_, ...) submit(self, (mu_store_operation){.kind = kind_, __VA_ARGS__})
#define ASK(self, ...) answered(SUBMIT(self, __VA_ARGS__))
#define NAMES(...)                                                                                 \
    .names = (const char *[]){__VA_ARGS__},                                                        \
    .name_count = mu_countof(((const char *[]){__VA_ARGS__}))
#define VALUE(text) .value = (text), .value_size = strlen(text)

question *submit(session *self, mu_store_operation operation);
question *answered(question *asked);

/* Returns once the store has taken in all that this session has submitted. */
void catch_up(session *self);

/* Whether the store has seen the question and has not answered it. */
bool is_pending(question *asked);
const char *progress(question *asked);

question *claim(session *self, const char *name, int rank, int world_size);
session *member(const char *name, int rank, int world_size);
question *arrive(session *self, const char *barrier);
void leave(session *self);

/* Members "w0", "w1" and so on, which have passed the join. A world size of 0 is elastic. */
void join_job(session **workers, int count, int world_size);

/* Returns once the store has seen this worker's end. */
void await_end(session *observer, const char *name);

/* Each waits for the answer. `expected` is the transcript, or part of a failure's text. */
#define assert_gives(asked, expected) assert_answer(asked, MUSTER_OK, expected)
#define assert_answer(asked, status, expected)                                                     \
    check_answer(asked, status, expected, __FILE__, __LINE__)
void check_answer(question *asked, muster_status status, const char *expected, const char *file,
                  int line);

/* For backend_open(): a client's options, and the wait until it has set `result` through them. */
mu_store_client_options opening_options(mu_agenda *agenda, const char *job,
                                        mu_time liveness_timeout, int *result);
mu_store *await_opening(mu_store *store, const int *result);

/* For the native backends: backend_open() over this link. */
mu_store *open_native_client(mu_link *link, mu_agenda *agenda, const mu_token *token,
                             const char *job, mu_time liveness_timeout);

#endif
