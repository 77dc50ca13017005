/* Assertions that know Muster's errors. Those named assert_ are for the main thread; those named
 * require are for any other. */
#ifndef TESTS_SUPPORT_CHECK_H
#define TESTS_SUPPORT_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <muster/muster.h>

#define countof(array) (sizeof(array) / sizeof *(array))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Seconds after which a wait counts as a hang. It is shorter than the default liveness and call
 * timeouts, so that neither of them can end a wait that should have ended by itself. */
#define PATIENCE 25

/* A copy of an operation's error, which can be handed to another thread. */
typedef struct outcome {
    muster_status status;
    muster_delivery delivery;
    char message[1024];
} outcome;

outcome outcome_of(muster_status status);

/* After the status come any number of phrases that the message must hold. */
#define assert_outcome(actual, ...) CHECK_OUTCOME(actual, -1, __VA_ARGS__, NULL)
#define assert_ok(operation) assert_outcome(outcome_of(operation), MUSTER_OK)
#define assert_fails(operation, ...) assert_outcome(outcome_of(operation), __VA_ARGS__)
#define assert_not_sent(call, ...)                                                                 \
    CHECK_OUTCOME(outcome_of(call), MUSTER_NOT_SENT, __VA_ARGS__, NULL)
#define assert_may_have_run(call, ...)                                                             \
    CHECK_OUTCOME(outcome_of(call), MUSTER_MAY_HAVE_RUN, __VA_ARGS__, NULL)

/* For what gives no notice of a change, such as a counter. */
#define assert_eventually(condition)                                                               \
    for (double deadline_ = seconds_now() + PATIENCE; !(condition);)                               \
    check_again_before(deadline_, #condition, __FILE__, __LINE__)

#define require(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))
#define require_ok(operation) require((operation) == MUSTER_OK)

double seconds_now(void);

/* For a timeout that must expire, but only after something else has happened. `attempt` returns
 * false if the machine was too slow for that order, and is then run again with a longer one. */
void with_growing_timeout(bool (*attempt)(double timeout));

/* Has SIGALRM end this process once it has gone for two minutes without checking an outcome. */
void watchdog_start(void);

#define CHECK_OUTCOME(actual, delivery, status, ...)                                               \
    check_outcome(actual, delivery, status, (const char *[]){__VA_ARGS__}, __FILE__, __LINE__)
void check_outcome(outcome actual, int delivery, muster_status status, const char **phrases,
                   const char *file, int line);
void check_again_before(double deadline, const char *condition, const char *file, int line);
_Noreturn void give_up(const char *condition, const char *file, int line);

#endif
