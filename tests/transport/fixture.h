/* Two transports on one loop, and the checks that nothing outlives a test. */
#ifndef TESTS_TRANSPORT_FIXTURE_H
#define TESTS_TRANSPORT_FIXTURE_H

#include "rpc/transport/selector.h"
#include "tests/support/check.h"
#include "tests/transport/stream.h"

/* The kind of transport under test. */
extern muster_transport kind;

extern mu_loop loop;
extern mu_error error;
extern mu_transport *client, *server;
extern stream near, far;  /* a link's ends, at the client and at the server */
extern unsigned pendings; /* calls of on_pending */

int fixture_setup(void **state);
int fixture_teardown(void **state);
#define TEST(function) cmocka_unit_test_setup_teardown(function, fixture_setup, fixture_teardown)

/* Expects `error` to have this status and each of the phrases after it. */
#define assert_error(...) assert_fails(mu_report(&error), __VA_ARGS__)

/* Turns the loop once, or sleeps if there was no work. Timers do not end the sleep, so that none
 * can cover up a lost wake-up. */
void step(mu_loop *self, bool *busy);

#define run_loop_until(self, condition)                                                            \
    for (bool busy_ = true; !(condition);)                                                         \
    step(self, &busy_)
#define run_until(condition) run_loop_until(&loop, condition)

/* Turns until the loop could sleep. */
void settle(void);

mu_address address_of(const char *host, int port);
mu_transport *open_transport(mu_loop *on, muster_transport of_kind);
void close_transport(mu_transport **transport);
void close_loop(mu_loop *self);

/* NULL with `error` if the transport says so. */
mu_link *dial(mu_transport *from, const char *address);
mu_link *accept_now(mu_transport *transport);

mu_link *await_link(void);
void connect_streams(stream *dialler, stream *acceptor);

/* Sends, and runs until it has all arrived. */
void transfer(stream *from, stream *to, size_t size);

/* Exchanges enough to take both directions onto rings, if the transport has them. */
void warm_up(stream *a, stream *b);

/* Mappings of rings in this process: two for each ring, if both of its ends are here. */
int ring_mappings(void);

/* Between these two, the process can open no descriptor. */
void exhaust_descriptors(void);
void restore_descriptors(void);

#endif
